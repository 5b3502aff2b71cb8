package envoy

import (
	"strconv"
	"strings"
	"time"

	"github.com/pacegate/pacegate/internal/decision"
	"github.com/pacegate/pacegate/internal/outcomes"
	"github.com/pacegate/pacegate/profile"
)

// The metadata under decision.ReceiptKey is one text. Its first line has the time of admission, the pool, the campaign
// and the line, each after a tab. None of them can contain a control character. The lines of Admission.Receipt follow.

func encodeReceipt(answer *decision.Answer) string {
	var admitted string
	if answer.AdmittedMillis != 0 {
		admitted = strconv.FormatInt(answer.AdmittedMillis, 10)
	}
	return "\t" + admitted + "\t" + string(answer.Pool) + "\t" + answer.Campaign + "\t" + answer.Line + "\n" + answer.Receipt
}

// decodeReceipt returns a reply that has only what the text says.
func decodeReceipt(text string) (reply outcomes.ProviderReply) {
	text, hasDetails := strings.CutPrefix(text, "\t")
	next := func(separator string) (value string) {
		value, text, _ = strings.Cut(text, separator)
		return value
	}
	if hasDetails {
		if admitted := next("\t"); admitted != "" {
			millis, err := strconv.ParseInt(admitted, 10, 64)
			reply.Admitted, reply.HasAdmitted = time.UnixMilli(millis), err == nil
		}
		reply.Pool, reply.Campaign, reply.Line = profile.Pool(next("\t")), next("\t"), next("\n")
	}
	reply.Receipt = text
	return reply
}
