package redisstore

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/pacegate/pacegate/limiter"
)

// maxScannedRows is the size up to which a scan beats a map.
const maxScannedRows = 8

// takeBatch is a batch of takes, with a row for each meter that they meet.
type takeBatch struct {
	takes  []*take
	places []limiter.Place
	limits []*limiter.Limit
	states []limiter.State
	index  map[limiter.Place]int
}

func newTakeBatch(takes []*take, now time.Time) *takeBatch {
	w, charges := &takeBatch{takes: takes}, 0
	for _, t := range takes {
		charges += len(t.charges)
	}
	rows := make([]int, 0, charges)
	for _, t := range takes {
		for i := range t.charges {
			rows = append(rows, w.row(&t.charges[i], now, charges))
		}
		t.batch, t.rows = w, rows[len(rows)-len(t.charges):]
	}
	return w
}

// row finds the charge's meter on the batch, and adds it if it is new.
func (w *takeBatch) row(charge *limiter.Charge, now time.Time, most int) int {
	p := charge.Place(now)
	if w.index == nil {
		if row := slices.Index(w.places, p); row >= 0 {
			return row
		}
	} else if row, ok := w.index[p]; ok {
		return row
	}

	row := len(w.places)
	w.places, w.limits = append(w.places, p), append(w.limits, charge.Limit)
	switch {
	case w.index != nil:
		w.index[p] = row
	case row == maxScannedRows:
		w.places, w.limits = slices.Grow(w.places, most-row), slices.Grow(w.limits, most-row)
		w.index = make(map[limiter.Place]int, most)
		for i, listed := range w.places {
			w.index[listed] = i
		}
	}
	return row
}

// demand is what all takes of a batch ask of one meter.
type demand struct {
	amount, floor limiter.Amount
	messages      int
}

// demands sums the charges on each meter, so that the script can allow a whole batch with one check
// for each. It returns nil if the order of the takes matters even when all fit.
func (w *takeBatch) demands() []demand {
	demands := make([]demand, len(w.places))
	for _, t := range w.takes {
		for i, row := range t.rows {
			switch charge, d := &t.charges[i], &demands[row]; {
			case charge.Amount < 0 || charge.Mode == limiter.Drain || charge.Limit.Capacity != w.limits[row].Capacity:
				return nil
			case charge.Mode != limiter.Borrow:
				d.amount, d.floor = min(d.amount+charge.Amount, 2*limiter.MaxAmount), max(d.floor, charge.Floor)
				if charge.Amount > 0 {
					d.messages += charge.Messages
				}
			}
		}
	}
	return demands
}

// The rest of this file encodes and decodes the packed formats that take.lua describes.

const (
	stateSize, meterSize, chargeSize = 24, 22, 40
	shadowQuota                      = 255
)

var (
	little       = binary.LittleEndian
	errDisagrees = errors.New("the Redis script and this replica's arithmetic disagree")
)

func redisKey(prefix string, p limiter.Place) string {
	if p.Minute == 0 {
		return prefix + string(p.Key)
	}
	return prefix + string(p.Key) + ":" + limiter.SliceName(p.Start())
}

func appendDoubles(packed []byte, numbers ...float64) []byte {
	for _, number := range numbers {
		packed = little.AppendUint64(packed, math.Float64bits(number))
	}
	return packed
}

func doubleAt(packed []byte, i int) float64 { return math.Float64frombits(little.Uint64(packed[8*i:])) }

func unpackState(packed []byte) limiter.State {
	return limiter.State{Value: doubleAt(packed, 0), At: doubleAt(packed, 1), Since: doubleAt(packed, 2)}
}

func (w *takeBatch) encode(prefix string, now time.Time) (keys []string, args []any) {
	keys = make([]string, len(w.places))
	var limits []byte
	meters, numbers, demands := make([]byte, 0, meterSize*len(keys)), map[*limiter.Limit]int{}, w.demands()
	for row, limit := range w.limits {
		keys[row] = redisKey(prefix, w.places[row])
		number := numbers[limit]
		if number == 0 {
			number = len(numbers) + 1
			numbers[limit] = number
			var lasting byte
			if limit.Lasting {
				lasting = 1
			}
			limits = appendDoubles(append(limits, byte(limit.Shape), lasting), float64(limit.Capacity), float64(limit.Rate), float64(limit.Per.Microseconds()),
				float64(limit.Warmup.Microseconds()), float64(limit.MaxRate), float64(limit.Message))
			limits = appendPeriod(limits, limit.Calendar, now)
		}
		d := demand{floor: 2 * limiter.MaxAmount} // which never fits
		if demands != nil {
			d = demands[row]
		}
		meters = appendDoubles(little.AppendUint16(meters, uint16(number)), float64(d.amount), float64(d.floor))
		meters = little.AppendUint32(meters, uint32(d.messages))
	}

	charges := make([]byte, 0, (2+chargeSize*len(w.takes[0].charges))*len(w.takes))
	for _, t := range w.takes {
		charges = little.AppendUint16(charges, uint16(len(t.charges)))
		for i, row := range t.rows {
			charges = appendCharge(little.AppendUint16(charges, uint16(row+1)), &t.charges[i])
		}
	}
	return keys, []any{limits, meters, charges, limiter.SliceRetention.Milliseconds()}
}

// appendPeriod appends the bounds of the calendar's current period, or zeros for a limit without a calendar. They
// hold when the script runs, because it runs in now's minute and a period is made of whole minutes.
func appendPeriod(packed []byte, calendar *limiter.Calendar, now time.Time) []byte {
	if calendar == nil {
		return appendDoubles(packed, 0, 0)
	}
	return appendDoubles(packed, float64(calendar.Start(now).UnixMicro()), float64(calendar.End(now).UnixMicro()))
}

func appendCharge(packed []byte, charge *limiter.Charge) []byte {
	quota := charge.Quota
	if charge.Shadow {
		quota = shadowQuota
	}
	packed = appendDoubles(append(packed, byte(charge.Mode), quota), float64(charge.Amount), float64(charge.Floor), float64(charge.Limit.Capacity), charge.Expires())
	return little.AppendUint32(packed, uint32(charge.Messages))
}

// replay settles the batch again from the states that the script started with.
// That spares Redis, which all replicas share, from working out any reading.
func (w *takeBatch) replay(now time.Time, reply []any) error {
	states, verdicts := []byte(reply[0].(string)), reply[1].(string)
	w.states = make([]limiter.State, len(w.places))
	for row := range w.states {
		w.states[row] = unpackState(states[row*stateSize:])
	}
	for i, t := range w.takes {
		t.verdict = limiter.Settle(t.charges, w.states, t.rows, now)
		if t.verdict.Allowed != (verdicts == "" || verdicts[i] == '1') {
			return errDisagrees
		}
	}
	return nil
}
