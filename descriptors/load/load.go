// Package load reads a policy from YAML files and validates it. It reports all errors at once, each with its file,
// its line and a fix.
package load

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/pacegate/pacegate/descriptors"
	"github.com/pacegate/pacegate/internal/provider"
	"github.com/pacegate/pacegate/limiter"
	"github.com/pacegate/pacegate/profile"
)

// Options change how a policy is read.
type Options struct {
	// MergeDomains lets several files add rules to one domain.
	MergeDomains bool
	// Shadow puts every line and every rule in shadow.
	Shadow bool
	// CalendarMonth makes a plain rule's month the calendar month in UTC.
	CalendarMonth bool
}

// Load reads the policy in a file, or in the files of a directory. An empty path gives the built-in example. Any
// error is of type descriptors.Diagnostics.
func Load(path string, options Options) (*descriptors.Policy, error) {
	found := new(reporter)
	if path == "" {
		return found.buildPolicy([]policyFile{{"example.yaml", []byte(descriptors.Example)}}, options)
	}
	return found.buildPolicy(found.policyFiles(path), options)
}

// Parse reads a policy from one file's content. Any error is of type descriptors.Diagnostics, and uses name as the
// file.
func Parse(name string, source []byte) (*descriptors.Policy, error) {
	return new(reporter).buildPolicy([]policyFile{{name, source}}, Options{})
}

func (r *reporter) buildPolicy(files []policyFile, options Options) (*descriptors.Policy, error) {
	builder := newBuilder(r, options)
	digest := sha256.New()
	for _, file := range files {
		if r.aborted {
			break
		}
		fmt.Fprintf(digest, "%d:%s", len(file.source), file.source)
		if root, ok := r.parseYAML(file); ok {
			builder.readFile(root)
		}
	}
	// After an error, lines and rules may be missing, so the checks across files would mislead.
	if len(r.errs) == 0 {
		builder.finish(files[0].name)
	}
	if len(r.errs) > 0 {
		return nil, sortDiagnostics(r.errs)
	}
	builder.Version = fmt.Sprintf("%x", digest.Sum(nil)[:6])
	builder.Shadow = options.Shadow
	builder.CalendarMonth = options.CalendarMonth
	builder.Warnings = sortDiagnostics(r.warnings)
	return builder.Policy, nil
}

// domainName matches a valid domain for lines. It allows more than safeName, because gateways use names such as
// mesh/edge.
var domainName = regexp.MustCompile(`^[!-~]{1,253}$`)

// builder holds a policy while its files are being read.
type builder struct {
	*descriptors.Policy
	*reporter
	options      Options
	linesFile    string
	timezoneFile string
	// domainFiles maps each domain to its first file, and pathOwners maps each host and path to its first line.
	domainFiles map[string]string
	pathOwners  map[string]string
	// channelSections are kept for the defaults and warnings that are worked out after the lines are read.
	channelSections []section
}

func newBuilder(found *reporter, options Options) *builder {
	return &builder{
		reporter: found,
		options:  options,
		Policy: &descriptors.Policy{
			Rules:     map[string]*descriptors.Node{},
			Channels:  map[string]*descriptors.Channel{},
			Providers: map[string]*provider.Provider{},
			Lines:     map[string]*descriptors.Line{},
			Kinds:     defaultKinds(),
			Recipient: descriptors.RecipientSource{Header: descriptors.DefaultRecipientHeader},
			Profiles:  descriptors.Profiles{Required: true, Cache: 10 * time.Minute, Scoring: profile.DefaultScoring()},
			Timezone:  time.UTC,
		},
		domainFiles: map[string]string{},
		pathOwners:  map[string]string{},
	}
}

func (b *builder) readFile(root value) {
	var domain string
	table := fields{
		"domain":      into(&domain, value.plainText),
		"lines":       readLater,
		"descriptors": readLater,
		"timezone":    b.readPolicyTimezone,
	}
	// These keys concern the lines, and so belong in their file.
	settings := fields{
		"channels":     readLater,
		"providers":    b.readProviders,
		"kinds":        b.readKinds,
		"recipient":    b.readRecipient,
		"profiles":     b.readProfiles,
		"phone_region": into(&b.PhoneRegion, readPhoneRegion),
	}
	maps.Copy(table, settings)
	read := root.readPlain
	if root.has("lines") {
		read = root.read
	}
	var file section
	valid := root.succeeds(func(value) { file = read(table) })
	if channels, given := file.given["channels"]; given {
		b.readChannels(channels, file)
	}
	for _, kind := range b.Kinds {
		kind.MaxCost = limiter.Tokens(b.Profiles.Scoring.Cost.Max)
	}
	file.require("domain", "add the domain that Envoy's ratelimit filter sends, as in domain: push")
	rules := new(descriptors.Node) // The rules of an invalid domain are still read, to report their errors.
	if place, given := file.given["domain"]; given && (domain != "" || valid) {
		rules = b.registerDomain(place, domain, file)
	}
	if list, given := file.given["descriptors"]; given {
		b.readNodes(list, rules, 0)
	}

	switch lines, given := file.given["lines"]; {
	case given && b.linesFile != "":
		lines.fail(b.linesFile+" has lines too", "keep all lines in one file")
	case given:
		b.Domain = domain
		b.linesFile = root.file
		b.readLines(lines, file)
	case file.isMissing("lines"):
		for _, key := range slices.Sorted(maps.Keys(settings)) {
			if setting, given := file.given[key]; given {
				setting.fail("has no effect in a file without lines", "add lines, or move it to the file that has them")
			}
		}
	}
}

// readPolicyTimezone accepts the key in a file without lines too, because plain rules' per_day follows it.
func (b *builder) readPolicyTimezone(v value) {
	if b.timezoneFile != "" {
		v.fail(b.timezoneFile+" has a timezone too", "set it in one file")
		return
	}
	b.timezoneFile = v.file
	b.Timezone = readTimezone(v)
}

// registerDomain returns the root that the file's rules go under.
func (b *builder) registerDomain(v value, domain string, file section) *descriptors.Node {
	_, hasLines := file.given["lines"]
	switch other, taken := b.domainFiles[domain]; {
	case domain == "":
		v.fail("is empty", "name the domain that Envoy's ratelimit filter sends, as in domain: push")
	case hasLines && !domainName.MatchString(domain):
		v.mismatch("a domain for lines", "use up to 253 ASCII characters without spaces, as in push")
	case taken && !b.options.MergeDomains:
		v.fail(quote(domain)+" is also the domain of "+other, "keep each domain in one file, or pass --merge-domains")
	case taken:
		return b.Rules[domain]
	default:
		b.domainFiles[domain] = v.file
		b.Rules[domain] = new(descriptors.Node)
		return b.Rules[domain]
	}
	return new(descriptors.Node)
}

// finish applies the options and runs the checks that need all files.
func (b *builder) finish(firstFile string) {
	for _, s := range b.channelSections {
		b.warnAboutDefaultTimezone(s)
	}
	for _, channel := range b.Channels {
		channel.Timezone = cmp.Or(channel.Timezone, b.Timezone)
	}
	for _, line := range b.Lines {
		line.Shadow = line.Shadow || b.options.Shadow
	}
	if len(b.Lines) > 0 {
		b.warnAboutLineKeys()
		return
	}
	b.Domain = ""
	for _, root := range b.Rules {
		if len(root.Children) > 0 {
			return
		}
	}
	const fix = "add descriptors, or a line as in lines: {orders: {kind: service, bucket: {rate: 10, capacity: 20}}}"
	if b.linesFile != "" {
		b.addError(b.linesFile, 1, "the policy has no lines", fix)
	} else {
		b.addWarning(firstFile, 1, "the policy limits nothing", fix)
	}
}

func (b *builder) warnAboutLineKeys() {
	for node := range b.Rules[b.Domain].Walk {
		if node.Key == "line" {
			b.addWarning(node.File, node.Line, `descriptors: never matches, since in this domain a descriptor with the key "line" goes to the lines`,
				"use another key, or another domain")
		}
	}
}
