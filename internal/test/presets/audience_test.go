package presets

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/pacegate/pacegate/internal/test/providers"
	"github.com/pacegate/pacegate/internal/test/rig"
)

// edited returns a valid message to an address, with another path or body. An empty one is left as it is.
func edited(mock *providers.Mock, address, path, body string) providers.Message {
	message := mock.Message(address, providers.Credential)
	if path != "" {
		message.Path = path + "?access_token=" + providers.Credential
	}
	if body != "" {
		message.Body = body
	}
	return message
}

func mail(personalizations, rest string) string {
	return `{"personalizations": [` + personalizations + `], "from": {"email": "shop@example.com"}` + rest + `}`
}

// testHiddenRecipients names a person who opted out, in each way that a provider would understand.
func (d *deployment) testHiddenRecipients(t *testing.T) {
	const optedOut, bad = "never/opted_out", "never/bad_request"
	d.forEachMock(t, func(t *testing.T, mock *providers.Mock) {
		leaver, other := d.newAddress(mock), d.newAddress(mock)
		d.service.Put(leaver, `{"unsubscribed": true}`)
		before := len(mock.Requests())
		plain := mock.Message(leaver, providers.Credential)
		refused := func(what, verdict string, message providers.Message, headers ...string) {
			t.Helper()
			want(t, what, d.post(t, mock.Name, message, headers...).Verdict(), verdict)
		}
		// body fills in LEAVER and OTHER.
		body := func(path, text string) providers.Message {
			escape := strings.Clone
			if mock.Name == "twilio" {
				escape = url.QueryEscape
			}
			return edited(mock, other, path, strings.NewReplacer("LEAVER", escape(leaver), "OTHER", escape(other)).Replace(text))
		}

		refused("a plain message", optedOut, plain)
		refused("another recipient in the header", optedOut, plain, "x-pacegate-recipient: "+other)
		refused("an unknown path", bad, edited(mock, leaver, "/v9/send", ""))
		if mock.Name != "apns" {
			refused("a compressed body", bad, edited(mock, leaver, "", rig.Gzipped(plain.Body)), "content-encoding: gzip")
			refused("a compressed body without its header", bad, edited(mock, leaver, "", rig.Gzipped(plain.Body)))
		}
		if slices.Contains([]string{"wecom", "apns", "sendgrid"}, mock.Name) {
			refused("upper case", optedOut, mock.Message(strings.ToUpper(leaver), providers.Credential))
			capitals := strings.ToUpper(d.newAddress(mock))
			d.service.Put(capitals, `{"unsubscribed": true}`)
			refused("an opt-out that was stored in upper case", optedOut, mock.Message(capitals, providers.Credential))
		}
		switch mock.Name {
		case "wechat":
			refused("a repeated key", bad, body("", `{"touser": "OTHER", "touser": "LEAVER"}`))
			refused("a key in upper case", bad, body("", `{"touser": "OTHER", "TOUSER": "LEAVER"}`))
			refused("a mass message", optedOut, body("/cgi-bin/message/mass/send", `{"touser": ["OTHER", "LEAVER"]}`))
			refused("a way out of a token path", optedOut, edited(mock, leaver, "/cgi-bin/token/../message/template/send", ""))
		case "wecom":
			refused("a batch", optedOut, body("", `{"touser": "OTHER|LEAVER"}`))
			refused("customers", optedOut, body("/cgi-bin/externalcontact/add_msg_template", `{"external_userid": ["OTHER", "LEAVER"]}`))
			refused("a group chat", bad, body("/cgi-bin/appchat/send", `{"chatid": "1"}`))
		case "fcm":
			refused("an installation id", optedOut, body("", `{"message": {"fid": "LEAVER"}}`))
			refused("the batch endpoint", bad, edited(mock, leaver, "/batch", ""))
		case "apns":
			refused("an escaped token", optedOut, mock.Message("%30"+leaver[1:], providers.Credential))
		case "twilio":
			refused("a repeated field", bad, body("", "From=1&To=OTHER&To=LEAVER"))
			refused("an escaped field name", optedOut, body("", "From=1&%54o=LEAVER"))
			refused("WhatsApp", optedOut, body("", "From=1&To=whatsapp%3ALEAVER"))
			refused("punctuation", optedOut, mock.Message(leaver[:2]+" "+leaver[2:5]+"-"+leaver[5:], providers.Credential))
			refused("no plus sign", optedOut, mock.Message(leaver[1:], providers.Credential))
			inQuery := mock.Message(other, providers.Credential)
			inQuery.Path += "?To=" + url.QueryEscape(leaver)
			refused("the field in the query", bad, inQuery)
		case "sendgrid":
			const to = `"to": [{"email": "OTHER"}]`
			refused("a display name", optedOut, body("", mail(`{"to": [{"email": "A <LEAVER>"}]}`, "")))
			refused("cc", optedOut, body("", mail(`{`+to+`, "cc": [{"email": "LEAVER"}]}`, "")))
			refused("bcc", optedOut, body("", mail(`{`+to+`, "bcc": [{"email": "LEAVER"}]}`, "")))
			refused("a second personalization", optedOut, body("", mail(`{`+to+`}, {"to": [{"email": "LEAVER"}]}`, "")))
			refused("the bcc setting", optedOut, body("", mail(`{`+to+`}`, `, "mail_settings": {"bcc": {"enable": true, "email": "LEAVER"}}`)))
		}
		want(t, "requests at the provider", len(mock.Requests()), before)
	})
}

func (d *deployment) testBroadcasts(t *testing.T) {
	const customers = "/cgi-bin/externalcontact/add_msg_template"
	for _, c := range []struct{ provider, path, body string }{
		{"wechat", "/cgi-bin/message/mass/sendall", `{"filter": {"is_to_all": true}, "msgtype": "text"}`},
		{"wecom", "", `{"touser": "@all"}`},
		{"wecom", "", `{"touser": "lisi", "toparty": "1"}`},
		{"wecom", "", `{"totag": "2"}`},
		{"wecom", customers, `{"sender": "lisi"}`},
		{"wecom", customers, `{"sender": "lisi", "external_userid": []}`},
		{"wecom", customers, `{"external_userid": ["wm1"], "tag_filter": {"group_list": [{"tag_list": ["t"]}]}}`},
		{"fcm", "", `{"message": {"topic": "news"}}`},
		{"fcm", "", `{"message": {"condition": "'news' in topics"}}`},
		{"apns", "/4/broadcasts/apps/com.example.app", ""},
	} {
		mock := d.mocks[c.provider]
		message := edited(mock, d.newAddress(mock), c.path, c.body)
		what, before := c.provider+" "+c.path+" "+c.body, len(mock.Requests())
		want(t, what, d.post(t, c.provider, message).Verdict(), "never/bad_request")
		want(t, what+": requests at the provider", len(mock.Requests()), before)

		answer := d.post(t, c.provider+"-all", message)
		want(t, what+" on a line with broadcasts", answer.Verdict(), "allow")
		want(t, what+": status", answer.Status, http.StatusOK)
		want(t, what+": requests at the provider", len(mock.Requests()), before+1)
	}
}

func (d *deployment) testCopies(t *testing.T) {
	mock := d.mocks["sendgrid"]
	to, cc, bcc := d.newAddress(mock), d.newAddress(mock), d.newAddress(mock)
	body := mail(fmt.Sprintf(`{"to": [{"email": %q}], "cc": [{"email": %q}], "bcc": [{"email": %q}]}`, to, cc, bcc), "")
	wantVerdict(t, "a mail with copies", d.post(t, "sendgrid", edited(mock, to, "", body)), "allow")
	for _, address := range []string{to, cc, bcc} {
		want(t, "deliveries", mock.Delivered(address), 1)
		wantVerdict(t, "a second mail to "+address, d.post(t, "sendgrid", mock.Message(address, providers.Credential)), "later/cap")
	}
}
