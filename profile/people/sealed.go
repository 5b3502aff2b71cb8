package people

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/pacegate/pacegate/profile"
	"github.com/pacegate/pacegate/profile/store"
)

// A sealed resolution carries the records that one replica read for a request to the replica that gets the request's
// next call, which then need not read them again. It travels through the gateway, so it is encrypted with a key that
// the replicas share through the store.
//
// Its contents are the time in Unix milliseconds and then, for each record, a hash of its query, its flags, and its
// value and notes after their lengths.

const (
	// sealedLife is well inside the second in which an opt-out must take effect.
	sealedLife = 500 * time.Millisecond
	// maxSealedBytes keeps the text below the size limit of a descriptor's entry.
	maxSealedBytes = 4096
	// sealKeyLife limits how many random nonces are used with one key.
	sealKeyLife = time.Hour

	sealedImported, sealedConsentLost = 1, 2
)

type sealKey struct {
	secret string
	period time.Time
	cipher.AEAD
}

// currentSealKey returns nil if the replicas share no secret.
func (d *Directory) currentSealKey(now time.Time) *sealKey {
	secret, period := d.remote.SharedSecret(), now.Truncate(sealKeyLife)
	if secret == "" {
		return nil
	}
	if key := d.sealKey.Load(); key != nil && key.secret == secret && key.period.Equal(period) {
		return key
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "sealed resolution %d %s", period.Unix(), secret))
	// Neither call can fail with a key of this size.
	block, _ := aes.NewCipher(sum[:])
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	key := &sealKey{secret, period, aead}
	d.sealKey.Store(key)
	return key
}

// CanSeal is false for the embedded store, whose reads cost less than sealing.
func (d *Directory) CanSeal() bool { return d.remote.SharedSecret() != "" }

// Seal returns the text for ResolveSealed. It is empty if a record could not be read, or if they are too large.
func (d *Directory) Seal(found *Resolution) string {
	now := d.now()
	plain := binary.BigEndian.AppendUint64(make([]byte, 0, 160), uint64(now.UnixMilli()))
	for i := range found.Readings {
		reading := &found.Readings[i]
		var flags byte
		if reading.Stored.Imported {
			flags |= sealedImported
		}
		if reading.Stored.ConsentLost {
			flags |= sealedConsentLost
		}
		plain = append(binary.BigEndian.AppendUint64(plain, hashQuery(reading.ID, reading.NoteNames)), flags)
		plain = appendSized(plain, reading.Stored.Value)
		for _, note := range reading.Stored.Notes {
			plain = appendSized(plain, note)
		}
	}
	key := d.currentSealKey(now)
	if key == nil || found.Err() != nil || len(plain) > maxSealedBytes {
		return ""
	}
	return base64.RawURLEncoding.EncodeToString(key.Seal(plain[:0], nil, plain, nil))
}

// ResolveSealed is Resolve for one recipient, from the records in a text that Seal returned. ok is false if the text is
// too old, is not from Seal, or has other records than those that are wanted.
func (d *Directory) ResolveSealed(sealed string, recipient profile.Recipient, notes NoteNames) (found []Resolution, ok bool) {
	rest, ok := d.unseal(sealed)
	if !ok {
		return nil, false
	}
	// Only Seal can have written the contents, so their lengths can be trusted.
	next := func(size int) (part []byte) {
		part, rest = rest[:size:size], rest[size:]
		return part
	}
	nextSized := func() []byte { return next(int(binary.BigEndian.Uint16(next(2)))) }
	found = d.resolve([]profile.Recipient{recipient}, notes, func(queries []store.Query) []Reading {
		readings := make([]Reading, len(queries))
		for i, query := range queries {
			if ok = ok && len(rest) > 0 && binary.BigEndian.Uint64(next(8)) == hashQuery(query.ID, query.Notes); !ok {
				break
			}
			flags := next(1)[0]
			record := store.Record{Imported: flags&sealedImported != 0, ConsentLost: flags&sealedConsentLost != 0, Value: nextSized()}
			record.Notes = make([][]byte, len(query.Notes))
			for n := range record.Notes {
				record.Notes[n] = nextSized()
			}
			person, err := decodePerson(query.ID, record)
			readings[i], ok = Reading{Person: d.withKnownBlocks(person), NoteNames: query.Notes, Stored: record}, err == nil
		}
		return readings
	})
	return found, ok
}

// unseal returns the records in a sealed text.
func (d *Directory) unseal(sealed string) (records []byte, ok bool) {
	now := d.now()
	key := d.currentSealKey(now)
	encrypted, err := base64.RawURLEncoding.DecodeString(sealed)
	if key == nil || err != nil {
		return nil, false
	}
	plain, err := key.Open(encrypted[:0], nil, encrypted, nil)
	if err != nil {
		return nil, false
	}
	age := now.Sub(time.UnixMilli(int64(binary.BigEndian.Uint64(plain))))
	return plain[8:], age.Abs() < sealedLife
}

func appendSized(to, part []byte) []byte {
	return append(binary.BigEndian.AppendUint16(to, uint16(len(part))), part...)
}

func hashQuery(id string, notes []string) uint64 {
	text := append(make([]byte, 0, 256), id...)
	for _, name := range notes {
		text = append(append(text, 0), name...)
	}
	return xxhash.Sum64(text)
}
