package gateway

import (
	_ "embed"
	"fmt"
	"strconv"
	"strings"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	luav3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/lua/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/pacegate/pacegate/descriptors"
	"github.com/pacegate/pacegate/envoy/filtermeta"
	"github.com/pacegate/pacegate/internal/provider"
)

const replyFilterName = "pacegate.reply"

// replyScript reads the provider's reply. Envoy's json_to_metadata filter cannot do this: it does not cross arrays,
// and it buffers the reply, so a large one becomes a 500 that the sender would retry.
//
//go:embed replies.lua
var replyScript string

// replyFilter has a copy of the script for each way to read a reply, because Envoy would convert a route's settings for
// the script again on every request.
func (g *gateway) replyFilter() *hcmv3.HttpFilter {
	scripts := map[string]*corev3.DataSource{}
	for _, line := range g.policy.Lines {
		rules := g.policy.ReplyRules(line)
		var paths []string
		for _, path := range rules.ReplyFields() {
			paths = append(paths, luaString(path))
		}
		script := strings.NewReplacer(
			"$NAMESPACE", filtermeta.Reply,
			"$UNREADABLE", filtermeta.ReplyUnreadable,
			"$MAX_BYTES", strconv.Itoa(provider.MaxReplyBytes),
			"$PATHS", strings.Join(paths, ", "),
			"$HAS_BODY_RULES", strconv.FormatBool(rules.HasBodyRules()),
		).Replace(replyScript)
		scripts[replyScriptName(rules)] = &corev3.DataSource{Specifier: &corev3.DataSource_InlineString{InlineString: script}}
	}
	return disabledFilter(replyFilterName, &luav3.Lua{SourceCodes: scripts})
}

// replyScriptName differs between any two scripts, so a route never runs the wrong one on an older listener.
func replyScriptName(rules *provider.Provider) string {
	if !rules.HasBodyRules() {
		return "default"
	}
	return "fields " + strings.Join(rules.ReplyFields(), " ")
}

func (g *gateway) replyConfig(line *descriptors.Line) *anypb.Any {
	return mustAny(&luav3.LuaPerRoute{Override: &luav3.LuaPerRoute_Name{Name: replyScriptName(g.policy.ReplyRules(line))}})
}

// luaString returns a literal in which no byte of the text can act as code.
func luaString(text string) string {
	literal := []byte{'"'}
	for _, c := range []byte(text) {
		if c < ' ' || c > '~' || c == '"' || c == '\\' {
			literal = fmt.Appendf(literal, `\%03d`, c)
		} else {
			literal = append(literal, c)
		}
	}
	return string(append(literal, '"'))
}
