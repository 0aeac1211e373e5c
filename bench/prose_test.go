package bench

import (
	"encoding/json/jsontext"
	"fmt"
	"math/rand/v2"
	"strings"
)

const (
	proseVocabularySize = 30_000
	// proseZipfExponent and proseZipfOffset give word frequencies near those of English.
	proseZipfExponent, proseZipfOffset = 1.05, 2.7
)

// proseGenerator writes sentences of common English words and of made-up rarer ones. It is safe for concurrent use.
type proseGenerator struct {
	// vocabulary is in descending order of frequency.
	vocabulary []string
}

func newProseGenerator() *proseGenerator {
	words := strings.Fields(`the of and to a in that is for it we with as was on be by at this have from or not are you but they will
		our has an which their would been can if all were please there when more about after before should order customer delivery invoice`)
	onsets := strings.Fields("b c d f g h l m n p r s t v w br ch cl gr pl pr sh st th tr")
	vowels := strings.Fields("a e i o u a e i o ea ou")
	endings := strings.Fields("s d n t r l y ed er ing ion ly nt st")
	random := rand.New(rand.NewPCG(1, 3))
	drawOne := func(from []string) string { return from[random.IntN(len(from))] }
	for len(words) < proseVocabularySize {
		var word strings.Builder
		// Rarer words are longer.
		for range 1 + random.IntN(2+min(len(words)/2000, 1)) {
			word.WriteString(drawOne(onsets) + drawOne(vowels))
		}
		words = append(words, word.String()+drawOne(endings))
	}
	return &proseGenerator{words}
}

// buildInput returns an input of size bytes for loadgen.BuildOrg. It depends only on index, and no two are alike.
func (g *proseGenerator) buildInput(index uint64, size int) jsontext.Value {
	random := rand.New(rand.NewPCG(index, 4))
	ranks := rand.NewZipf(random, proseZipfExponent, proseZipfOffset, proseVocabularySize-1)
	text := fmt.Appendf(nil, `{"vendor":"shop%d.example","price":%d.%02d,"quantity":%d,"note":"`,
		random.IntN(300), random.IntN(90), random.IntN(100), 1+random.IntN(9))
	for len(text) < size {
		first := g.vocabulary[ranks.Uint64()]
		text = append(append(text, first[0]-'a'+'A'), first[1:]...)
		for range 5 + random.IntN(18) {
			switch random.IntN(40) {
			case 0:
				text = fmt.Appendf(text, " %d", random.IntN(100_000))
			case 1, 2:
				text = append(text, ',')
			}
			text = append(append(text, ' '), g.vocabulary[ranks.Uint64()]...)
		}
		text = append(text, ". "...)
	}
	return append(text[:size-len(`"}`)], `"}`...)
}
