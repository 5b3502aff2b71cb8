package main

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v3"
	"golang.org/x/net/http/httpguts"

	"github.com/pacegate/pacegate/descriptors"
	"github.com/pacegate/pacegate/internal/decision"
	"github.com/pacegate/pacegate/internal/tools/apiclient"
	"github.com/pacegate/pacegate/internal/tools/sender"
)

const maxConcurrency = 1000

func sendFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "to", Usage: "the gateway's `URL`, with the path of a line; it may have {recipient} and {credential}"},
		&cli.StringFlag{Name: "campaign", Usage: "the campaign's `NAME`, by which it is listed, shares its line and is paused (default: the file's name)"},
		&cli.StringFlag{Name: "credential-file", Usage: "read {credential}, for --to or --header, from this `FILE`, which may change during the run"},
		&cli.BoolFlag{Name: "http2", Usage: "speak only HTTP/2 to the gateway, also without TLS"},
		&cli.StringFlag{Name: "state", Usage: "the `DIR` from which a second run resumes (default: FILE.state)"},
		&cli.DurationFlag{Name: "until", Value: time.Hour, Usage: "stop posting after this `DURATION`; the remaining messages stay waiting"},
		&cli.StringSliceFlag{Name: "fail-when", Usage: "treat a 2xx reply as a failure if this JSON `FIELD` is set and not 0, or matches FIELD=VALUE"},
		&cli.StringSliceFlag{Name: "throttled-when", Usage: "treat a 2xx reply as throttling if its JSON has `FIELD=VALUE`"},
		&cli.StringFlag{Name: "kind", Usage: "the line's `KIND`; with activity or marketing, a killed run can resolve its in-flight messages for 23 hours instead of 25 s"},
		&cli.IntFlag{Name: "concurrency", Value: 32, Usage: "the most messages in flight, `N`"},
		&cli.StringSliceFlag{Name: "header", Aliases: []string{"H"}, Usage: "add `'NAME: VALUE'` to each request"},
		&cli.StringFlag{Name: "recipient-header", Value: descriptors.DefaultRecipientHeader, Usage: "the header `NAME` that the policy reads recipients from"},
		encodingFlag(),
		&cli.StringFlag{Name: "timezone", Usage: "the time `ZONE` of a send_at that states none, such as Asia/Shanghai, UTC or Local"},
		&cli.StringFlag{Name: "dates", Usage: "the `ORDER` of a send_at such as 01/02/2027: dmy or mdy"},
		&cli.StringFlag{Name: "results", Usage: "write the result sheet, as CSV, to this `FILE` (default: results.csv in the state's folder)", Validator: notEmpty},
		&cli.StringFlag{Name: "list", Usage: "send nothing; list, also during a run, the messages in a `STATE`: all, " + strings.Join(sender.States, ", ")},
		&cli.BoolFlag{Name: "csv", Usage: "with --list, write CSV with the columns of the result sheet"},
	}
}

// sendOptions quotes neither the URL nor a header, since both may hold secrets.
func sendOptions(cmd *cli.Command) (o sender.Options, err error) {
	kind := cmd.String("kind")
	o = sender.Options{
		Header: http.Header{}, RecipientHeader: cmd.String("recipient-header"),
		CredentialFile: cmd.String("credential-file"), HTTP2: cmd.Bool("http2"),
		Concurrency: cmd.Int("concurrency"), Until: cmd.Duration("until"), NotService: kind == "activity" || kind == "marketing",
	}
	o.To, err = url.Parse(cmd.String("to"))
	switch {
	case err != nil, o.To.Host == "", o.To.Scheme != "http" && o.To.Scheme != "https":
		return o, errors.New("--to should look like http://127.0.0.1:10000/marketing/send")
	case o.Concurrency < 1 || o.Concurrency > maxConcurrency:
		return o, fmt.Errorf("--concurrency is %d; use 1 to %d", o.Concurrency, maxConcurrency)
	case o.Until <= 0:
		return o, fmt.Errorf("--until is %s; give a duration such as 30m", o.Until)
	case !o.NotService && kind != "" && kind != "service":
		return o, fmt.Errorf("--kind is %q; use service, activity or marketing", kind)
	case !httpguts.ValidHeaderFieldName(o.RecipientHeader):
		return o, fmt.Errorf("--recipient-header is %q, which is not a valid header name", o.RecipientHeader)
	}
	// With accept-encoding, replies would be compressed and could not be classified.
	own := []string{"idempotency-key", "accept-encoding", strings.ToLower(o.RecipientHeader)}
	for _, header := range cmd.StringSlice("header") {
		name, value, found := strings.Cut(header, ":")
		if !found || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return o, errors.New("--header should look like 'Authorization: Bearer abc'")
		}
		if slices.Contains(own, strings.ToLower(name)) {
			return o, fmt.Errorf("--header cannot set %s, which send sets itself", name)
		}
		o.Header.Add(name, strings.TrimSpace(value))
	}
	if o.Campaign, err = campaignName(cmd, o.Header); err != nil {
		return o, err
	}
	if o.FailWhen, err = parseConditions(cmd, "fail-when"); err != nil {
		return o, err
	}
	if o.ThrottledWhen, err = parseConditions(cmd, "throttled-when"); err != nil {
		return o, err
	}
	o.API, err = apiclient.New(cmd.String("server"), cmd.String("token"))
	return o, err
}

// campaignName returns the name that --campaign or --header gives, or "" if neither does.
func campaignName(cmd *cli.Command, header http.Header) (string, error) {
	names := header.Values(decision.CampaignHeader)
	if cmd.IsSet("campaign") {
		names = append(names, cmd.String("campaign"))
	}
	if len(names) == 0 {
		return "", nil
	}
	if len(names) > 1 {
		return "", errors.New("the campaign is named twice; keep --campaign, and remove the --header " + decision.CampaignHeader)
	}
	if err := sender.CheckName(names[0]); err != nil {
		return "", fmt.Errorf("--campaign: %w", err)
	}
	return names[0], nil
}

func parseConditions(cmd *cli.Command, flag string) (conditions []sender.Condition, _ error) {
	for _, text := range cmd.StringSlice(flag) {
		if strings.Contains(text, ",") {
			return nil, fmt.Errorf("--%s takes one condition; repeat the flag for more", flag)
		}
		condition, err := sender.ParseCondition(text)
		if err != nil {
			return nil, fmt.Errorf("--%s: %w", flag, err)
		}
		conditions = append(conditions, condition)
	}
	return conditions, nil
}
