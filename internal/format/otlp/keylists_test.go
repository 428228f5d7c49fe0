package otlp

import (
	"fmt"
	"slices"
	"testing"
)

func attrsWith(keys ...string) (attrs Attrs) {
	for _, key := range keys {
		attrs = append(attrs, Attr{Key: []byte(key)})
	}
	return attrs
}

func TestAKeyListHasTheKeysOfItsSpan(t *testing.T) {
	var lists KeyLists
	first := lists.Find(attrsWith("a", "b"))
	if first == nil || lists.Find(attrsWith("a", "b")) != first {
		t.Error("spans with the same keys do not share a list")
	}
	for i := range 2 * maxListedKeys {
		keys := []string{fmt.Sprint(i%10, ".same.ending"), fmt.Sprint("numbered.", i/2)}
		list := lists.Find(attrsWith(keys...))
		if list != nil && !slices.Equal(list.Names, keys) {
			t.Fatalf("%q got the list %q", keys, list.Names)
		}
	}
	if lists.keys > maxListedKeys+maxListKeys+listOverhead {
		t.Errorf("it holds %d keys", lists.keys)
	}
}

func TestFullListsMakeRoomForNewKeys(t *testing.T) {
	var lists KeyLists
	for i := range maxListedKeys {
		lists.Find(attrsWith(fmt.Sprint("numbered.", i)))
	}
	late := attrsWith("late")
	if lists.Find(late) != nil {
		t.Fatal("the lists are not full")
	}
	for range maxMisses {
		lists.Find(late)
	}
	if lists.Find(late) == nil {
		t.Error("a key that keeps coming has no list")
	}
}
