package redisstore

import (
	"strconv"

	"github.com/pacegate/pacegate/profile/store"
)

// keys names the Redis keys, after the connection's prefix:
//
//	{g<N>}:person:<id>  a string: the encoded profile
//	{g<N>}:notes:<id>   a hash that expires: caps, send records and event ids
//	{g<N>}:group        a hash with the fields below
//	changes             a channel: the ids whose profiles have changed
//	consent             a channel: confirmed consent times, and changes to the block lists
//
// The id comes last and after the tag, so no id can reach another key or slot.
//
// A group has these fields. Times are in Unix microseconds, and only grow.
//
//	imported          the mark of a completed import
//	begun             a token that shows that nothing was lost since an import began
//	secret            the key of the hashes of ids
//	erased:<hash>     an erased person's value
//	blocked:<hash>    a blocked person, by the first 8 bytes of the hash
//	listed            the version of those two lists
//	indexed           the blocked people whom the released version stored are listed
//	canonical         no old spelling of an id is left in any group
//	restored          the version of the restored set
//	server            the run id of the server that last took the group over
//	summary           a copy of all that a read checks, because reading one field is faster than six
//	checked           the run id of a server, once all of its groups were checked
//	gap_from, gap_to  the last write that the server inherited, and its takeover
//	acknowledged      the last change of consent outside an import
//	by_import         the last change of consent by an import
//	confirmed_*       the latest of those two times that is known to be replicated
//	lost, lost_at     the cause of lost consent, and when it was found
//	spread            the other groups of the server have yet to be marked as lost
//	accepted          losses up to this time were accepted
//	reimported        losses of imported consent up to this time were dealt with
type keys struct {
	personPrefix, notesPrefix, group [store.Groups]string
	changes, consent                 string
}

func newKeys(prefix string) *keys {
	k := keys{changes: prefix + "changes", consent: prefix + "consent"}
	for n := range store.Groups {
		tag := prefix + "{g" + strconv.Itoa(n) + "}"
		k.personPrefix[n], k.notesPrefix[n], k.group[n] = tag+":person:", tag+":notes:", tag+":group"
	}
	return &k
}

// personKeys are all that a script needs for one person.
type personKeys struct{ person, group, notes string }

func (k *keys) of(id string) personKeys { return k.inGroup(store.GroupOf(id), id) }

func (k *keys) inGroup(n int, id string) personKeys {
	both, size := k.personPrefix[n]+id+k.notesPrefix[n]+id, len(k.personPrefix[n])+len(id)
	return personKeys{both[:size], k.group[n], both[size:]}
}
