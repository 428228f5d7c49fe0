package convention

import (
	"slices"
	"strings"
)

// Vocabulary is a set of values or span names that libraries use for one thing. Case does not count.
type Vocabulary struct {
	title string
	words []string
	// Every span is tried against several, so most texts are ruled out by one byte. Each has a bit, which both its cases share.
	firsts, lasts uint32
}

func bitOf(b byte) uint32 { return 1 << (b % 32) }

// vocabularies lists them for the reference.
var vocabularies []*Vocabulary

func vocabulary(title string, words ...string) *Vocabulary {
	v := &Vocabulary{title: title, words: strings.Fields(strings.Join(words, " "))}
	for _, word := range v.words {
		v.firsts |= bitOf(word[0])
		v.lasts |= bitOf(word[len(word)-1])
	}
	vocabularies = append(vocabularies, v)
	return v
}

// Has reports whether text is one of the words.
func (v *Vocabulary) Has(text string) bool {
	return v.mayBegin(text) && slices.ContainsFunc(v.words, func(word string) bool { return equalFold(word, text) })
}

// Begins reports whether text starts with one of the words.
func (v *Vocabulary) Begins(text string) bool {
	return v.mayBegin(text) && slices.ContainsFunc(v.words, func(word string) bool { return equalFold(word, text[:min(len(word), len(text))]) })
}

// Ends reports whether text ends with one of the words.
func (v *Vocabulary) Ends(text string) bool {
	return v.mayEnd(text) && slices.ContainsFunc(v.words, func(word string) bool { return equalFold(word, text[max(len(text)-len(word), 0):]) })
}

func (v *Vocabulary) mayBegin(text string) bool { return text != "" && v.firsts&bitOf(text[0]) != 0 }

func (v *Vocabulary) mayEnd(text string) bool {
	return text != "" && v.lasts&bitOf(text[len(text)-1]) != 0
}

// equalFold rules most words out by their length and their last letter, which holds for ASCII.
func equalFold(word, text string) bool {
	return len(word) == len(text) && bitOf(word[len(word)-1]) == bitOf(text[len(text)-1]) && strings.EqualFold(word, text)
}
