package replay

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/pacegate/pacegate/internal/decide"
	"github.com/pacegate/pacegate/internal/decide/hold"
	"github.com/pacegate/pacegate/internal/decision"
	"github.com/pacegate/pacegate/internal/evaluate"
	"github.com/pacegate/pacegate/internal/timebudget"
	"github.com/pacegate/pacegate/limiter"
	"github.com/pacegate/pacegate/profile"
)

// gateway decides requests in the order of decide.Pipeline's steps. It reads people from their log entries, and keeps
// their caps in memory. Its store never fails, so errors are dropped.
type gateway struct {
	tables *tables
	clock  *clock
	policy *evaluate.Policy
	// loggedPools is the policy with a scoring that puts each person of loggedPerson in their logged pool.
	loggedPools *evaluate.Policy
	// templates has a checked message for each of tables.senders.
	templates []evaluate.Identified

	limits  *limiter.Memory
	holds   *hold.Queue
	offPeak decide.OffPeak
	// speeds has the logged share of each channel that is slowed down.
	speeds map[string]float64

	history  *sendHistory
	attempts profile.Attempt
	// done gets each request once it has its result.
	done func(*request)
}

// request is a message to one recipient, or a batch.
type request struct {
	recipients []recipient
	policy     *evaluate.Policy
	identified evaluate.Identified
	// people and counted are from the last lookup.
	people  []profile.Person
	counted []profile.Admission
	evaluate.Result
	attempt profile.Attempt
	// evaluatedAt is the time of the evaluation, and speed is the channel's speed that the charges are for.
	evaluatedAt int64
	speed       float64

	// from is the backlog whose place the request uses, or nil.
	from *backlog
	// currentCharges and afterHold are the hold queue's callbacks. They are made once, because requests are used again.
	currentCharges func() ([]limiter.Charge, bool)
	afterHold      func(hold.Result, error)
}

type recipient struct {
	*message
	// attemptAt is the time of the logged attempt that the request is made from.
	attemptAt int64
	// sends is 0 unless a cap applies.
	sends sendList
	// version is that of sends at the last lookup.
	version uint32
	// own is the recipient's answer.
	own answer
}

// reset makes the request one for the messages. It keeps the memory of the slices.
func (r *request) reset(messages []*message) {
	r.recipients = r.recipients[:0]
	for _, m := range messages {
		r.recipients = append(r.recipients, recipient{message: m, attemptAt: m.latest.at})
	}
}

func newGateway(p *Replay, clock *clock, random *rand.Rand, done func(*request)) *gateway {
	g := &gateway{
		tables: &p.tables, clock: clock, policy: evaluate.NewPolicy(p.draft), limits: limiter.NewMemory(clock.Now, limiter.DefaultMaxKeys),
		speeds: map[string]float64{}, history: p.history, done: done,
	}
	g.holds = hold.NewSimulatedQueue(g.limits, clock)
	g.offPeak = decide.OffPeak{Now: clock.Now, Zone: p.draft.Timezone, ExhaustedFor: new(decide.Exhaustion).Extend, Random: random.Int64N}

	g.loggedPools = new(*g.policy)
	g.loggedPools.Policy = new(*p.draft)
	g.loggedPools.Profiles.Scoring = profile.Scoring{
		Tiers: map[string]float64{string(profile.High): 1, string(profile.Low): -1},
		Pools: profile.Thresholds{HighFrom: 1, LowAfter: math.MaxInt64},
	}
	for _, sender := range p.tables.senders.values {
		g.templates = append(g.templates, evaluate.Identify(g.policy, decision.Message{Line: sender.line, Campaign: sender.campaign, Pool: profile.Normal}))
	}
	return g
}

// loggedPerson stands in for a person of whom the log has only the pool.
func loggedPerson(pool profile.Pool) profile.Person {
	p := &profile.Profile{Tier: string(pool), Blocked: pool == profile.Blocked}
	if pool == profile.Risk {
		p.Complaints = 1
	}
	return profile.Person{Profile: p, Imported: true}
}

// observeSpeed slows a channel as the log shows, or lets it recover. An entry has the speed at the time of its answer.
func (g *gateway) observeSpeed(attempt *record) {
	line := g.templates[attempt.sender].Line
	if line == nil || line.Channel == nil || attempt.speed == 0 && len(g.speeds) == 0 {
		return
	}
	speed, pause := float64(attempt.speed), time.Duration(attempt.pauseMS)*time.Millisecond
	g.clock.AfterFunc(time.Duration(attempt.tookMS)*time.Millisecond, func() { g.setSpeed(line, speed, pause) })
}

func (g *gateway) setSpeed(line *evaluate.Line, speed float64, pause time.Duration) {
	name := line.Channel.Name
	if speed <= 0 || speed >= 1 {
		delete(g.speeds, name)
		return
	}
	// Replicas learn of a recovery at slightly different times, so a small drop is no new slowdown.
	if speed < 0.75*cmp.Or(g.speeds[name], 1) {
		g.take([]limiter.Charge{line.Meters.Channel.Bucket.DrainFor(pause)})
	}
	g.speeds[name] = speed
}

func (g *gateway) take(charges []limiter.Charge) {
	_, _ = g.limits.Take(context.Background(), timebudget.Decision(), charges)
}

func (g *gateway) conditions(line *evaluate.Line) evaluate.Conditions {
	conditions := evaluate.Conditions{Now: g.clock.Now(), Speed: 1}
	if line != nil && len(g.speeds) > 0 {
		conditions.Speed = cmp.Or(g.speeds[line.ChannelName()], 1)
	}
	return conditions
}

func (g *gateway) newRequest() *request {
	r := &request{}
	r.currentCharges = func() ([]limiter.Charge, bool) {
		// The charges change only with the speed, and where the queue has forbidden a pool to borrow.
		line := r.identified.Line
		if now := g.conditions(line); now.Speed != r.speed || line.Guarantee < 1 {
			r.speed = now.Speed
			r.Result = r.ChargedTo(line, now)
		}
		return r.Charges, r.Allowed()
	}
	r.afterHold = func(taken hold.Result, _ error) {
		g.settle(r, &taken)
		g.done(r)
	}
	return r
}

// decide sets the request's result and calls done, at once or after a hold.
func (g *gateway) decide(r *request) {
	g.identify(r)
	line := r.identified.Line
	conditions := g.conditions(line)
	r.evaluatedAt, r.speed = g.clock.micros, conditions.Speed
	g.evaluate(r, conditions)
	if !r.Allowed() {
		g.done(r)
		return
	}
	flow := decide.FlowOf(line, r.identified.Message.Campaign)
	taken, _ := g.holds.Take(context.Background(), timebudget.Decision(), r.Charges, flow)
	if !taken.Allowed && line.MaxWait > 0 && !r.recipients[0].latest.is(cannotHold) {
		var held bool
		taken, held = g.holds.Enqueue(taken, hold.Ticket{Flow: flow, MaxWait: line.MaxWait, Charges: r.currentCharges}, r.afterHold)
		if held {
			return
		}
	}
	g.settle(r, &taken)
	g.done(r)
}

// identify rebuilds the request's message. Its recipients are named by their positions.
func (g *gateway) identify(r *request) {
	first := &r.recipients[0].latest
	names, named := r.identified.Message.Recipients[:0], r.identified.Recipients[:0]
	r.policy, r.identified = g.policy, g.templates[first.sender]
	message := &r.identified.Message
	message.Batch, message.Pool = first.batch != 0, ""
	if first.id != 0 {
		message.ID = first.messageID
		r.identified.Send.MessageID = message.ID
	} else if message.Batch {
		r.identified.Send = *r.identified.Send.WithDigest(profile.Digest(first.batch))
	}
	switch {
	case message.Batch:
	case first.is(keepsPrice):
		message.Pool = cmp.Or(profile.Pool(g.tables.answers.values[first.answer].pool), profile.Normal)
		message.Addend, message.Scale = first.addend, uint64(limiter.Token)
		if !first.is(hasInputs) {
			r.policy = g.loggedPools
		}
	default:
		message.Addend, message.Scale = first.addend, multiplierScale
	}
	if !message.Batch && !first.is(hasPerson) {
		return
	}
	for i := range r.recipients {
		names = append(names, strconv.Itoa(i))
		named = append(named, profile.Recipient{Written: names[i]})
		if sends := r.recipients[i].latest.sends; sends != 0 {
			g.history.open(sends, g.clock.Now())
			r.recipients[i].sends = sends
		}
	}
	message.Recipients, r.identified.Recipients = names, named
}

// lookUp reads each recipient as the log last showed them, with the sends that the replay has counted.
func (g *gateway) lookUp(r *request) evaluate.Found {
	count := len(r.identified.Recipients)
	r.people, r.counted = slices.Grow(r.people[:0], count)[:count], r.counted[:0]
	for i := range r.identified.Recipients {
		attempt, person := &r.recipients[i].latest, &r.people[i]
		switch {
		case r.policy == g.loggedPools:
			*person = loggedPerson(r.identified.Message.Pool)
		case attempt.is(hasInputs):
			*person = g.tables.people[attempt.traits]
			person.Profile = attempt.profile
		default:
			*person = profile.Person{Imported: true}
		}
		if attempt.address != 0 {
			person.History.Address = strconv.FormatUint(uint64(attempt.address), 36)
		}
		if sends := r.recipients[i].sends; sends != 0 {
			r.recipients[i].version = g.history.version(sends)
			from := len(r.counted)
			r.counted = g.history.appendCounted(r.counted, sends, r.identified.Send.Caps, g.clock.Now())
			person.History.Counted = r.counted[from:]
		}
	}
	return evaluate.Found{People: r.people}
}

// isOutdated reports whether a held request's recipients could be judged differently now. Besides a person's log entry
// and sends, only the time can bring a new refusal, and quiet hours begin on a whole minute.
func (g *gateway) isOutdated(r *request) bool {
	const minute = 60e6
	return r.evaluatedAt/minute != g.clock.micros/minute || slices.ContainsFunc(r.recipients, func(m recipient) bool {
		return m.latest.at != m.attemptAt || m.version != g.history.version(m.sends)
	})
}

// settle applies the result of the take, and counts an allowed request against its recipients' caps.
func (g *gateway) settle(r *request, taken *hold.Result) {
	if taken.Source == hold.Withdrawn {
		return
	}
	line := r.identified.Line
	r.Decision = r.Merge(evaluate.Tokens(line, taken.Charges, taken.Readings).Decision)
	r.Decision = g.offPeak.Apply(line, r.Decision, taken.Held)
	if !taken.Allowed {
		return
	}
	if taken.Held && g.isOutdated(r) {
		_, refusal := evaluate.Recipients(r.policy, &r.identified, g.lookUp(r), g.conditions(line))
		if r.Decision = r.Merge(refusal); !r.Allowed() {
			g.take(limiter.Reverse(taken.Charges, taken.Verdict))
			return
		}
	}
	g.attempts++
	r.attempt = g.attempts
	for i := range r.people {
		if sends := r.recipients[i].sends; sends != 0 {
			g.history.add(sends, r.identified.Send.Admit(r.people[i].History, r.attempt, g.clock.Now()))
		}
	}
}

// giveCapBack undoes the count of a send that the provider did not deliver.
func (g *gateway) giveCapBack(r *request, i int) {
	if sends := r.recipients[i].sends; sends != 0 {
		g.history.remove(sends, r.attempt, profile.DigestOf(r.people[i].History.Address))
	}
}

// splitAnswer gives each recipient their own answer.
func (r *request) splitAnswer() {
	for i := range r.recipients {
		own := answer{pool: string(r.Pool), verdict: r.Reason.Verdict(), reason: r.Reason.String()}
		if i < len(r.Details) {
			own.pool = string(r.Details[i].Pool)
		}
		if len(r.Remove) > 0 {
			own.reason = decision.BatchCode
		}
		r.recipients[i].own = own
	}
	for _, removal := range r.Remove {
		i, _ := strconv.Atoi(removal.ID) // identify wrote the position
		r.recipients[i].own.verdict, r.recipients[i].own.reason = removal.Decision, removal.Reason
	}
}
