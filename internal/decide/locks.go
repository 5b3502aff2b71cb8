package decide

import (
	"context"
	"slices"
	"sync"

	"github.com/pacegate/pacegate/profile"
)

// recipientLocks makes the messages on this replica that compete for one
// person's cap, or for one message id, pay one at a time. Without it all of them
// would take tokens, and all but one would give them back a moment later.
type recipientLocks struct {
	mu sync.Mutex
	// held has a key for each lock that is held. Its channel is made by the
	// first waiter, and closed on release.
	held map[string]chan struct{}
}

// recipientLock is a lock that may be held. The zero value is not held.
type recipientLock struct {
	locks *recipientLocks
	key   string
}

// lockRecipient locks the person who gets the first single message that leaves a
// record. If another message held the lock, the recipient is checked again:
// that message may have used the cap.
func (p *Pipeline) lockRecipient(ctx context.Context, policy *activePolicy, in progress) (progress, recipientLock) {
	i := slices.IndexFunc(in.messages, func(m *message) bool { return len(m.recipients) == 1 && m.Send.LeavesRecord() })
	if i < 0 || !allAllowed(in.messages) {
		return in, recipientLock{}
	}
	m := in.messages[i]
	key := m.recipients[0].ID
	if len(m.Send.Caps) == 0 {
		key += "\n" + profile.ScopeID(m.Send.MessageID, m.recipients[0].Address)
	}
	lock, waited := p.locks.acquire(ctx, key)
	if !waited {
		return in, lock
	}
	out := progress{messages: slices.Clone(in.messages)}
	out.messages[i], out.budget = p.recheck(ctx, in.budget, policy, m, positions(1))
	return out, lock
}

// acquire waits for the lock. If ctx ends first, it returns a lock that is not held.
func (l *recipientLocks) acquire(ctx context.Context, key string) (lock recipientLock, waited bool) {
	for {
		released, acquired := l.tryAcquire(key)
		if acquired {
			return recipientLock{l, key}, waited
		}
		waited = true
		select {
		case <-released:
		case <-ctx.Done():
			return recipientLock{}, true
		}
	}
}

func (l *recipientLocks) tryAcquire(key string) (released <-chan struct{}, acquired bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.held == nil {
		l.held = map[string]chan struct{}{}
	}
	waiters, isHeld := l.held[key]
	if isHeld && waiters == nil {
		waiters = make(chan struct{})
	}
	l.held[key] = waiters
	return waiters, !isHeld
}

// release does nothing if the lock is not held.
func (l *recipientLock) release() {
	if l.locks == nil {
		return
	}
	l.locks.mu.Lock()
	if waiters := l.locks.held[l.key]; waiters != nil {
		close(waiters)
	}
	delete(l.locks.held, l.key)
	l.locks.mu.Unlock()
	*l = recipientLock{}
}
