package sensitive

import (
	"slices"
	"strings"
)

// ContainsPII reports whether text has an e-mail address, a phone number, a payment card number, an IBAN, a Turkish
// identity number or a US Social Security number.
func ContainsPII(text string) bool {
	text = normalizeText(text)
	for index := range len(text) {
		switch current := text[index]; {
		case current == '@' && isEmailAddress(text, index):
			return true
		case isAlphanumeric(getByte(text, index-1)):
		case isDigit(current) && startsPersonalNumber(text, index), isLetter(current) && startsIBAN(text[index:]):
			return true
		}
	}
	return false
}

// fileExtensions end names such as logo@2x.png, which have the form of an address.
var fileExtensions = strings.Fields("png jpg jpeg gif svg webp js css json service")

// isEmailAddress reports whether the @ at index is that of an e-mail address.
func isEmailAddress(text string, index int) bool {
	previous := getByte(text, index-1)
	if !isAlphanumeric(previous) && previous != '_' && previous < 0x80 {
		return false
	}
	domain := strings.TrimRight(getPrefix(text[index+1:], ".-", 255), ".-")
	dot := strings.LastIndexByte(domain, '.')
	topLevel := strings.ToLower(domain[dot+1:])
	if dot < 1 || len(topLevel) < 2 || strings.Trim(topLevel, "abcdefghijklmnopqrstuvwxyz") != "" || slices.Contains(fileExtensions, topLevel) {
		return false
	}
	// git@host:path, and the user information of a URL, are not addresses.
	word := text[max(0, index-128):index]
	word = word[strings.LastIndexAny(word, " \n<(\"',;=")+1:]
	_, authority, isURL := strings.Cut(word, "://")
	return word != "git" && (!isURL || strings.Contains(authority, "/"))
}

// ibanLengths has the length of an IBAN for each country code.
var ibanLengths = indexByCountry(map[int]string{
	15: "NO", 16: "BE", 18: "DK FI FK FO GL NL SD", 19: "MK SI", 20: "AT BA EE KZ LT LU MN XK", 21: "CH HR LI LV",
	22: "BG BH CR DE GB GE IE ME RS VA", 23: "AE GI IL IQ OM SO TL", 24: "AD CZ ES MD PK RO SA SE SK TN VG", 25: "LY PT ST",
	26: "IS TR", 27: "BI DJ FR GR IT MC MR SM", 28: "AL AZ BY CY DO GT HN HU LB NI PL SV", 29: "BR EG PS QA UA",
	30: "JO KW MU YE", 31: "MT SC", 32: "LC", 33: "RU",
})

func indexByCountry(countriesByLength map[int]string) map[string]int {
	lengths := map[string]int{}
	for length, countries := range countriesByLength {
		for country := range strings.FieldsSeq(countries) {
			lengths[country] = length
		}
	}
	return lengths
}

// startsIBAN reports whether text starts with an IBAN that has its country's length and a valid ISO 7064 checksum.
func startsIBAN(text string) bool {
	if !isLetter(getByte(text, 1)) || !isDigit(getByte(text, 2)) && (getByte(text, 2) != ' ' || !isDigit(getByte(text, 3))) {
		return false
	}
	length := ibanLengths[strings.ToUpper(text[:2])]
	characters, index := make([]byte, 0, 34), 0
	for ; len(characters) < length; index++ {
		if isAlphanumeric(getByte(text, index)) {
			characters = append(characters, text[index])
		} else if strings.IndexByte(" -.\n", getByte(text, index)) < 0 || !isAlphanumeric(getByte(text, index+1)) {
			return false
		}
	}
	if length == 0 || isAlphanumeric(getByte(text, index)) {
		return false
	}
	remainder := 0
	for i := range characters {
		if character := characters[(i+4)%length]; isDigit(character) {
			remainder = (remainder*10 + int(character-'0')) % 97
		} else {
			remainder = (remainder*100 + int(character|0x20-'a') + 10) % 97
		}
	}
	return remainder == 1
}
