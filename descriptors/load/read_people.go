package load

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/pacegate/pacegate/descriptors"
	"github.com/pacegate/pacegate/profile"
	"github.com/pacegate/pacegate/profile/address"
)

const maxSplitBytes = 8

var (
	jsonPath   = regexp.MustCompile(`^[^.\[\]\s]+(\.[^.\[\]\s]+){0,15}$`)
	headerName = regexp.MustCompile(`^[a-z0-9][a-z0-9_.-]{0,127}$`)
	// reservedHeader matches what HTTP, Envoy or Pacegate sets, strips or reads for another purpose.
	reservedHeader = regexp.MustCompile(`^(host|connection|keep-alive|te|upgrade|transfer-encoding|content-length|content-type|` +
		`authorization|cookie|x-request-id|x-envoy-.*|idempotency-key|x-pacegate-(slice|line|pool|cost|decision|reason))$`)
)

func (b *builder) readRecipient(v value) {
	s := v.read(fields{
		"header": into(&b.Recipient.Header, readHeaderName),
		"json":   into(&b.Recipient.JSON, readJSONPath),
		"split":  into(&b.Recipient.Split, readSplit),
	})
	if json, given := s.given["json"]; given {
		b.Recipient.Header = ""
		if _, both := s.given["header"]; both {
			json.fail("header names the recipient too", "keep one of the two")
		}
	} else if split, given := s.given["split"]; given && s.isMissing("json") {
		split.fail("only a field of the body can be split", "add json, or remove it")
	}
}

func readHeaderName(v value) string {
	name := strings.ToLower(v.text())
	if !headerName.MatchString(name) {
		v.mismatch("a header name", "use letters, digits and hyphens, as in x-user-id")
	} else if reservedHeader.MatchString(name) {
		v.fail(name+" has another purpose", "use a header that holds only the recipient, such as "+descriptors.DefaultRecipientHeader)
	}
	return name
}

func readJSONPath(v value) string {
	path := v.text()
	if !jsonPath.MatchString(path) || strings.HasPrefix(path, "$.") {
		v.mismatch("a path of keys", "join up to 16 keys with dots, without $, brackets or spaces, as in touser or message.to")
	}
	return path
}

func readSplit(v value) string {
	separator := v.text()
	if separator == "" || len(separator) > maxSplitBytes {
		v.mismatch("a separator", fmt.Sprintf(`put 1 to %d bytes in quotes, as in "|"`, maxSplitBytes))
	}
	return separator
}

const (
	maxWeight    = 100
	maxCost      = 1000
	maxSteepness = 1000
)

func (b *builder) readProfiles(v value) {
	scoring := &b.Profiles.Scoring
	s := v.read(fields{
		"required":    into(&b.Profiles.Required, value.boolean),
		"learn":       into(&scoring.Learn, value.boolean),
		"cache":       into(&b.Profiles.Cache, durationIn(time.Second, day)),
		"observation": into(&scoring.Observation, value.duration),
		"url":         into(&b.Profiles.URL, readProfileURL),
		"weights":     func(v value) { readWeights(v, &scoring.Weights) },
		"tiers":       into(&scoring.Tiers, readTiers),
		"cost":        func(v value) { readCostCurve(v, &scoring.Cost) },
		"pools":       func(v value) { readThresholds(v, &scoring.Pools) },
	})
	if b.Profiles.URL == "" {
		return
	}
	if required, given := s.given["required"]; given && b.Profiles.Required {
		required.warn("has no effect beside url, whose service needs no import", "remove it")
	}
	b.Profiles.Required = false
}

// readProfileURL never quotes the value, which may hold a secret.
func readProfileURL(v value) string {
	const example, mark = "as in https://crm.internal/profiles/{id}", "pacegate-id-mark"
	template := v.text()
	filled, err := url.Parse(strings.ReplaceAll(template, "{id}", mark))
	switch {
	case strings.Contains(template, "#"):
		v.fail("has a fragment, which is never sent", "remove it, or write # as %23")
	case !strings.Contains(template, "{id}"):
		v.fail("has no {id}", "put it where the person's id goes, "+example)
	case err != nil || filled.Scheme != "http" && filled.Scheme != "https" || filled.Hostname() == "" ||
		strings.Contains(template, " ") || strings.Count(filled.RequestURI(), mark) != strings.Count(template, "{id}"):
		v.fail("is not an http or https URL with {id} in its path or query", "write it without spaces, "+example)
	default:
		return template
	}
	return ""
}

func readWeights(v value, weights *profile.Weights) {
	weight := numberIn(0, maxWeight)
	v.read(fields{
		"open_rate":   into(&weights.OpenRate, weight),
		"click_rate":  into(&weights.ClickRate, weight),
		"recency":     into(&weights.Recency, weight),
		"complaint":   into(&weights.Complaint, weight),
		"unsubscribe": into(&weights.Unsubscribe, weight),
	})
}

func readTiers(v value) map[string]float64 {
	tiers := map[string]float64{}
	for _, entry := range v.entries() {
		person := profile.Profile{ID: "anyone", Tier: entry.key}
		if entry.key == "" || person.Check(time.Time{}) != nil {
			entry.fail("no profile can have this tier", "use 1 to 64 bytes of text, without control characters")
		}
		tiers[entry.key] = numberIn(-maxWeight, maxWeight)(entry)
	}
	return tiers
}

func readCostCurve(v value, curve *profile.CostCurve) {
	cost := numberIn(0.001, maxCost) // A cost of 0 would bypass the bucket.
	valid := v.succeeds(func(v value) {
		v.read(fields{
			"min":       into(&curve.Min, cost),
			"max":       into(&curve.Max, cost),
			"midpoint":  into(&curve.Midpoint, numberIn(-maxWeight, maxWeight)),
			"steepness": into(&curve.Steepness, numberIn(0, maxSteepness)),
		})
	})
	if valid && curve.Min > curve.Max {
		v.fail(fmt.Sprintf("min %v is above max %v", curve.Min, curve.Max), "lower min, or raise max")
	}
}

func readThresholds(v value, pools *profile.Thresholds) {
	score := numberIn(-maxWeight, maxWeight)
	valid := v.succeeds(func(v value) {
		v.read(fields{
			"high_from": into(&pools.HighFrom, score),
			"low_below": into(&pools.LowBelow, score),
			"low_after": into(&pools.LowAfter, durationIn(day, descriptors.MaxDuration)),
		})
	})
	if valid && pools.LowBelow > pools.HighFrom {
		v.fail(fmt.Sprintf("low_below %v is above high_from %v", pools.LowBelow, pools.HighFrom), "lower low_below, or raise high_from")
	}
}

func readPhoneRegion(v value) string {
	region := strings.ToUpper(v.text())
	if !address.IsPhoneRegion(region) {
		v.mismatch("a country code", "use two letters, such as US, GB or CN")
	}
	return region
}
