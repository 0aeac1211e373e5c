package sensitive

import (
	"slices"
	"strings"
)

// maxTokenBytes bounds the text that is examined for one candidate.
const maxTokenBytes = 128

// ContainsSecret reports whether text has a private key, a token with a well-known prefix, a JWT, a password in a URL,
// or a credential in an assignment or an Authorization header.
func ContainsSecret(text string) bool {
	text = normalizeText(text)
	if containsPrivateKey(text) {
		return true
	}
	for index := range len(text) {
		switch current := text[index]; {
		case current == ':' && startsURLPassword(text[index:]), (current == ':' || current == '=') && isCredentialAssignment(text, index):
			return true
		case current == '.' && strings.HasPrefix(text[index:], ".eyJ") && isJWT(text, index):
			return true
		case isLetter(current) && isWordStart(text, index) && (startsPrefixedToken(text[index:]) || startsCredentialPhrase(text[index:])):
			return true
		}
	}
	return false
}

// isWordStart also accepts a position after an escape sequence such as \n.
func isWordStart(text string, index int) bool {
	return !isAlphanumeric(getByte(text, index-1)) || getByte(text, index-2) == '\\'
}

func containsPrivateKey(text string) bool {
	for offset := 0; ; {
		index := strings.Index(text[offset:], "-BEGIN ")
		if index < 0 {
			return strings.Contains(text, "PuTTY-User-Key-File-") || strings.Contains(text, "BEGIN SSH2 ENCRYPTED PRIVATE KEY")
		}
		offset += index + 1
		if strings.Contains(getPrefix(text[offset:], " ", 48), "PRIVATE KEY") {
			return true
		}
	}
}

// tokenFormat is a prefix, followed by at least minLength letters, digits and bytes of symbols.
type tokenFormat struct {
	prefix, symbols string
	minLength       int
}

// tokenFormats is indexed by the first byte of the prefix.
var tokenFormats = func() (formats [128][]tokenFormat) {
	for _, group := range []tokenFormat{
		{"AKIA ASIA", "", 16},
		{"ghp_ gho_ ghu_ ghs_ ghr_ npm_ hf_ gsk_ r8_ shpat_ shpss_ dop_v1_ lin_api_ ntn_ dapi", "", 30},
		{"sk_live_ sk_test_ rk_live_ rk_test_ whsec_", "", 16},
		{"github_pat_ glpat- glrt- sk- xai- GOCSPX- pypi-AgE hvs. ya29. dckr_pat_ sq0atp- sq0csp- AGE-SECRET-KEY-1", "_-", 20},
		{"xoxb- xoxp- xoxa- xoxr- xoxs- xapp-", "-", 16},
		{"AIza", "_-", 35},
		{"SG.", "_-.", 60},
		{"hooks.slack.com/services/", "/", 40},
	} {
		for prefix := range strings.FieldsSeq(group.prefix) {
			formats[prefix[0]] = append(formats[prefix[0]], tokenFormat{prefix, group.symbols, group.minLength})
		}
	}
	return formats
}()

func startsPrefixedToken(text string) bool {
	for _, format := range tokenFormats[text[0]] {
		rest, hasPrefix := strings.CutPrefix(text, format.prefix)
		if !hasPrefix {
			continue
		}
		body := getPrefix(rest, format.symbols, maxTokenBytes)
		// A name such as sk-learn-model-selection-guide has only short lower-case words.
		isName := format.prefix == "sk-" && body == strings.ToLower(body) && strings.Count(body, "-") > len(body)/12
		isUpperCase := !strings.HasSuffix(format.prefix, "IA") || len(body) == format.minLength && body == strings.ToUpper(body)
		if len(body) >= format.minLength && !isName && isUpperCase && strings.Trim(body, "xX_-") != "" {
			return true
		}
	}
	return false
}

// isJWT reports whether the dot at index, before an encoded JSON object, follows another one.
func isJWT(text string, index int) bool {
	start := index
	// The scan stops at the previous dot, so it reads no byte twice.
	for b := getByte(text, start-1); isAlphanumeric(b) || b == '-' || b == '_'; b = getByte(text, start-1) {
		start--
	}
	return index-start >= 10 && strings.Contains(text[start:index], "eyJ") && len(getPrefix(text[index+1:], "-_", 10)) == 10
}

// startsURLPassword reports whether text starts with ://user:password@.
func startsURLPassword(text string) bool {
	rest, isURL := strings.CutPrefix(text, "://")
	if !isURL {
		return false
	}
	userInfo := getPrefix(rest, "-._~%!$&*+=:^", 4*maxTokenBytes)
	_, password, _ := strings.Cut(userInfo, ":")
	return getByte(rest, len(userInfo)) == '@' && password != "" && !isPlaceholder(password)
}

var (
	passwordNames = strings.Fields("password passwd passphrase pwd parola parolasi sifre sifresi")
	keyNames      = strings.Fields("secret token apikey accesskey secretkey privatekey accountkey authkey signingkey encryptionkey")
	// cursorNames end like keyNames, but their values grant no access.
	cursorNames  = strings.Fields("pagetoken nexttoken continuationtoken synctoken")
	placeholders = strings.Fields("null none true false required optional string redacted hidden masked empty unknown undefined unchanged changed expired forgotten incorrect invalid missing reset")
	nameFolder   = strings.NewReplacer("_", "", "-", "", " ", "", `"`, "", "'", "", `\`, "", "*", "", "`", "")
)

// isCredentialAssignment reports whether the : or = at index assigns a literal value to a name such as password or api_key.
func isCredentialAssignment(text string, index int) bool {
	name := nameFolder.Replace(strings.ToLower(text[max(0, index-24):index]))
	endsName := func(suffix string) bool { return strings.HasSuffix(name, suffix) }
	isPassword := slices.ContainsFunc(passwordNames, endsName) || strings.HasSuffix(strings.ToLower(text[max(0, index-5):index]), "_pass")
	if !isPassword && (!slices.ContainsFunc(keyNames, endsName) || slices.ContainsFunc(cursorNames, endsName)) {
		return false
	}
	assigned, isQuoted := readValue(strings.TrimPrefix(strings.TrimPrefix(text[index+1:], "="), ">"))
	switch {
	case isPlaceholder(assigned), endsName("pwd") && strings.HasPrefix(assigned, "/"):
		return false
	case isPassword:
		return len(assigned) >= 4 && (isQuoted || text[index] == '=' && getByte(text, index+1) != ' ' || isUnlikeWord(assigned)) || isLastWord(text[index+1:], assigned)
	}
	return len(assigned) >= 8 && strings.ContainsFunc(assigned, func(r rune) bool { return isLetter(byte(r)) }) && (isUnlikeWord(assigned) || len(assigned) >= 24)
}

// isLastWord reports whether text has only word, of at least six bytes, before the end of its line.
func isLastWord(text, word string) bool {
	rest, found := strings.CutPrefix(strings.TrimPrefix(text, " "), word)
	return found && len(word) >= 6 && (rest == "" || rest[0] == '\n')
}

// readValue returns the first word of text, without quotes or final punctuation.
func readValue(text string) (word string, isQuoted bool) {
	text = strings.TrimLeft(text[:min(len(text), maxTokenBytes)], " ")
	word = strings.TrimLeft(text, "\\\"'`")
	isQuoted = len(word) < len(text)
	if end := strings.IndexAny(word, " \n\\\"'`,;"); end >= 0 {
		word = word[:end]
	}
	return strings.TrimRight(word, ".)"), isQuoted
}

// isUnlikeWord reports whether text has a digit, a symbol, or a capital letter after its first byte among small letters.
func isUnlikeWord(text string) bool {
	return strings.ContainsAny(text, "0123456789!@#$%^&*+=") || len(text) > 1 && text[1:] != strings.ToLower(text[1:]) && text != strings.ToUpper(text)
}

// isPlaceholder reports whether assigned is masked, or is a template variable or an expression rather than a literal.
func isPlaceholder(assigned string) bool {
	lower := strings.ToLower(assigned)
	isVariable := strings.HasPrefix(assigned, "$") && assigned == strings.ToUpper(assigned) && !isDigit(getByte(assigned, 1))
	return strings.Trim(lower, "*x.•#-") == "" || isVariable || slices.Contains(placeholders, lower) || strings.ContainsAny(assigned, "<{[(") ||
		strings.HasPrefix(lower, "your") || strings.Contains(lower, "env.") || strings.Contains(lower, "://")
}

// credentialPhrases has the words that introduce a credential, with its minimum length.
var credentialPhrases = []tokenFormat{
	{prefix: "bearer ", minLength: 16}, {prefix: "authorization: basic ", minLength: 8}, {prefix: "authorization: token ", minLength: 16},
	{prefix: "password is ", minLength: 6}, {prefix: "password ", minLength: 8}, {prefix: "api key is ", minLength: 12}, {prefix: "sifrem ", minLength: 6},
}

func startsCredentialPhrase(text string) bool {
	for _, phrase := range credentialPhrases {
		if text[0]|0x20 != phrase.prefix[0] || !strings.EqualFold(text[:min(len(text), len(phrase.prefix))], phrase.prefix) {
			continue
		}
		credential, _ := readValue(text[len(phrase.prefix):])
		credential = strings.TrimRight(credential, "!?")
		isDate := strings.Contains(credential, "-") && isDigit(getByte(credential, 0)) && len(credential) < 16
		if len(credential) >= phrase.minLength && isUnlikeWord(credential) && !isDate && !isPlaceholder(credential) {
			return true
		}
	}
	return false
}
