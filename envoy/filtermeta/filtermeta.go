// Package filtermeta names the dynamic metadata namespaces in which Envoy's filters store data for Pacegate.
package filtermeta

// A namespace is the same whatever name the filter has in the configuration. Senders cannot write to it.
const (
	RateLimit = "envoy.filters.http.ratelimit"
	ExtAuthz  = "envoy.filters.http.ext_authz"
)

const (
	// Reply is the namespace in which the gateway stores fields of the provider's reply. Each key is a JSON
	// path that the line's reply rules read, and its value is a scalar or a list of scalars, as text.
	Reply = "pacegate.reply"
	// ReplyUnreadable is the key of Reply that is true if the body is too large, compressed or not JSON, and false if it was
	// read and has none of the fields. Under the default rules, a reply that has no error may leave no metadata.
	ReplyUnreadable = "_unreadable"
)
