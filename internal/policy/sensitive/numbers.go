package sensitive

import (
	"bytes"
	"slices"
	"strings"
)

// maxNumberDigits is the length of the longest card number.
const maxNumberDigits = 19

// numberCandidate is a sequence of groups of digits in a text.
type numberCandidate struct {
	text string
	// start is the index in text of the first digit.
	start  int
	digits []byte
	// shape has the length of each group as one base-36 digit, with a separator between groups: "3-2-4".
	shape []byte
	// isWhole is set if no other group of digits precedes or follows it.
	isWhole bool
}

// startsPersonalNumber reports whether a card, identity or phone number starts with the digit at start. It tries each
// number of groups, since an expiry date or another number may follow.
func startsPersonalNumber(text string, start int) bool {
	if isIdentifierPart(text, start-1, -1) {
		return false
	}
	var digits, shape [2 * maxNumberDigits]byte
	n := numberCandidate{text: text, start: start, digits: digits[:0], shape: shape[:0]}
	isFirstGroup := getByte(text, start-1) != ' ' || !isDigit(getByte(text, start-2))
	for index := start; ; {
		groupStart := index
		for ; isDigit(getByte(text, index)); index++ {
			if len(n.digits) == maxNumberDigits {
				return false
			}
			n.digits = append(n.digits, text[index])
		}
		n.shape = append(n.shape, "0123456789abcdefghij"[index-groupStart])
		separator, width := findSeparator(text[index:])
		n.isWhole = isFirstGroup && width == 0
		if len(n.digits) >= 7 && !isIdentifierPart(text, index, 1) && (n.isCard() || n.isTurkishID() || n.isSSN() || n.isPhone()) {
			return true
		}
		if width == 0 {
			return false
		}
		n.shape, index = append(n.shape, separator), index+width
	}
}

// isIdentifierPart reports whether the byte at index joins a number to more text in this direction, as in a UUID, an
// order number or a decimal fraction.
func isIdentifierPart(text string, index, direction int) bool {
	adjacent, next := getByte(text, index), getByte(text, index+direction)
	return isAlphanumeric(adjacent) || (adjacent == '-' || adjacent == '_') && isAlphanumeric(next) || adjacent == '.' && isDigit(next)
}

var separators = []string{" ", "-", ".", ")", ") ", ")-", " (", "(", " - ", "\n"}

// findSeparator returns the separator before a digit at the start of text and its width, or 0. Any with a bracket is a space.
func findSeparator(text string) (separator byte, width int) {
	for _, candidate := range separators {
		if strings.HasPrefix(text, candidate) && isDigit(getByte(text, len(candidate))) {
			if candidate == "-" || candidate == "." || candidate == "\n" {
				return candidate[0], 1
			}
			return ' ', len(candidate)
		}
	}
	return 0, 0
}

// hasGroups reports whether the lengths of the groups equal one of layouts, such as "324".
func (n *numberCandidate) hasGroups(layouts ...string) bool {
	return slices.ContainsFunc(layouts, func(layout string) bool {
		matches := len(n.shape) == 2*len(layout)-1
		for i := 0; matches && i < len(layout); i++ {
			matches = n.shape[2*i] == layout[i]
		}
		return matches
	})
}

// cardRanges lists ranges of the first four digits, with the lengths that their issuers use.
var cardRanges = []struct {
	first, last string
	lengths     []int
}{
	{"4000", "4999", []int{13, 16, 19}}, // Visa
	{"5000", "5899", []int{16}},         // Mastercard and Maestro
	{"2200", "2720", []int{16}},         // Mir and Mastercard
	{"3400", "3499", []int{15}},         // American Express
	{"3700", "3799", []int{15}},
	{"3000", "3059", []int{14, 16}}, // Diners Club
	{"3600", "3699", []int{14, 16}},
	{"3800", "3999", []int{14, 16}},
	{"3528", "3589", []int{16, 19}}, // JCB
	{"6000", "6999", []int{16, 19}}, // Discover, UnionPay, RuPay and Maestro
	{"9792", "9792", []int{16}},     // Troy
}

func (n *numberCandidate) isCard() bool {
	hasCardLayout := len(n.shape) == 1 || n.hasGroups("4444", "465", "464", "44443", "4443", "4442", "4441", "4333", "88")
	if len(n.digits) < 13 || !hasCardLayout && (!n.isWhole || bytes.ContainsAny(n.shape, ".\n")) {
		return false
	}
	for _, issuer := range cardRanges {
		if string(n.digits[:4]) >= issuer.first && string(n.digits[:4]) <= issuer.last && slices.Contains(issuer.lengths, len(n.digits)) {
			return hasLuhnChecksum(n.digits)
		}
	}
	return false
}

func hasLuhnChecksum(digits []byte) bool {
	sum := 0
	for index, digit := range digits {
		term := int(digit-'0') << ((len(digits) - 1 - index) % 2)
		sum += term/10 + term%10
	}
	return sum%10 == 0
}

// isTurkishID checks both check digits of a T.C. kimlik numarası.
func (n *numberCandidate) isTurkishID() bool {
	if len(n.digits) != 11 || n.digits[0] == '0' || !n.hasGroups("b", "3332", "3323", "3233", "335") && (!n.isWhole || bytes.ContainsAny(n.shape, ".\n")) {
		return false
	}
	var sums [2]int
	for index, digit := range n.digits[:9] {
		sums[index%2] += int(digit - '0')
	}
	tenth := (7*sums[0] + 9*sums[1]) % 10
	return int(n.digits[9]-'0') == tenth && int(n.digits[10]-'0') == (sums[0]+sums[1]+tenth)%10
}

var (
	ssnLabels   = []string{"ssn", "social security", "social_security"}
	phoneLabels = strings.Fields("phone telephone tel: tel. mobile cell fax whatsapp telefon cep gsm")
	// referenceLabels name numbers that are not personal. They override only the formats without a checksum.
	referenceLabels = strings.Fields("order invoice tracking ticket serial sku siparis fatura")
)

// isReference reports whether the word before the number names an order or a similar record.
func (n *numberCandidate) isReference() bool {
	context := strings.ToLower(n.text[max(0, n.start-24):n.start])
	for _, suffix := range []string{"is", "number", "no", "id"} {
		context = strings.TrimSuffix(strings.TrimRight(context, " :#._"), suffix)
	}
	context = strings.TrimRight(context, " :#._")
	return slices.ContainsFunc(referenceLabels, func(label string) bool { return strings.HasSuffix(context, label) })
}

func (n *numberCandidate) isSSN() bool {
	if len(n.digits) != 9 {
		return false
	}
	area := string(n.digits[:3])
	if area == "000" || area == "666" || area[0] == '9' || string(n.digits[3:5]) == "00" || string(n.digits[5:]) == "0000" {
		return false
	}
	hasSSNLayout := string(n.shape) == "3-2-4" || n.isWhole && (string(n.shape) == "3 2 4" || string(n.shape) == "3.2.4")
	return hasSSNLayout && !n.isReference() || n.hasGroups("9", "324") && hasLabel(n.text, n.start, ssnLabels)
}

func (n *numberCandidate) isPhone() bool {
	if len(n.digits) > 15 || bytes.IndexByte(n.shape, '\n') >= 0 {
		return false
	}
	before := strings.TrimSuffix(n.text[:n.start], "(")
	if strings.HasSuffix(before, "+") && !isAlphanumeric(getByte(before, len(before)-2)) {
		isDecimal := len(n.shape) == 3 && n.shape[1] == '.' && n.shape[0] > '3'
		return len(n.digits) >= 9 && n.digits[0] != '0' && !isDecimal
	}
	isDate := bytes.HasPrefix(n.shape, []byte("4-2-2")) || bytes.HasPrefix(n.shape, []byte("2.2.4")) || bytes.HasPrefix(n.shape, []byte("2-2-4"))
	return !isDate && (n.hasNationalPhoneLayout() || n.isWhole && hasLabel(n.text, n.start, phoneLabels)) && !n.isReference()
}

// hasNationalPhoneLayout recognises the usual groupings of North America, Türkiye, the United Kingdom and France.
func (n *numberCandidate) hasNationalPhoneLayout() bool {
	digits := n.digits
	switch {
	case n.hasGroups("334"):
		return digits[0] >= '2' && (n.isWhole || n.shape[3] != ' ')
	case n.hasGroups("1334"):
		return digits[0] <= '1' && digits[1] >= '2'
	case n.hasGroups("4322", "13322", "434", "47", "344", "56", "533", "22222"):
		return digits[0] == '0' && digits[1] != '0' && (n.isWhole || len(n.shape) < 9)
	case n.hasGroups("3322"):
		return digits[0] == '5' && n.isWhole
	}
	return n.hasGroups("b") && string(digits[:2]) == "05" && digits[2] <= '6'
}
