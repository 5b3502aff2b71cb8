package envoy

import (
	"reflect"
	"testing"
	"time"

	"github.com/pacegate/pacegate/internal/decision"
	"github.com/pacegate/pacegate/internal/outcomes"
)

func TestReceiptsComeBackWhole(t *testing.T) {
	const records = "a1\tm-1\tana\n~a1\tm-2\tbo\n"
	var least, most decision.Answer
	least.Line = "orders"
	most.Price = decision.Price{Line: "offers", Pool: "high"}
	most.Admission = decision.Admission{Receipt: records, Campaign: "sale, 双十一", AdmittedMillis: 1750000000123}
	for text, want := range map[string]outcomes.ProviderReply{
		encodeReceipt(&least): {Line: "orders"},
		encodeReceipt(&most):  {Line: "offers", Pool: "high", Campaign: "sale, 双十一", Receipt: records, Admitted: time.UnixMilli(1750000000123), HasAdmitted: true},
		records:               {Receipt: records},
		"":                    {},
	} {
		if got := decodeReceipt(text); !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %+v, want %+v", text, got, want)
		}
	}
}
