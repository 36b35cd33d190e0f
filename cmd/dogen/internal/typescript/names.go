package typescript

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/dogen/dogen/internal/gen/shape"
)

// reserved holds the capitalised names that the file declares, and the global types that it uses.
var reserved = strings.Fields(`
	AttemptLife AttemptStamp AttemptVerdict CallEnding CallError CallOptions CallStreams ClientOptions DeclaredError
	Exchange FrameReader Int64 Json JsonNumber KeyedCallOptions MethodError MethodSpec Nanoseconds ProblemDocument
	RetryLink RetryPolicy Rfc3339 ServiceSpec ServiceStub SettleOptions StreamSpec TicketFields Transport
	TransportOptions TransportState UnreadableReply UploadBody WireField WireInteger WireType

	AbortController AbortSignal AggregateError Array AsyncIterable AsyncIterableIterator BigInt Blob Date Error Extract Headers
	Infinity JSON Math Number Object Omit Partial Promise RangeError ReadableStream ReadableStreamDefaultReader
	RequestInit Required Response ReturnType String Symbol SyntaxError TextDecoder TextEncoder TypeError URL
	Uint8Array WeakMap`)

// chooseNames returns the stem of each service's names, such as the Cart of CartClient,
// and the name of each type.
func chooseNames(api *shape.API) (stems []string, types map[shape.TypeID]string) {
	taken := map[string]bool{}
	for _, name := range reserved {
		taken[name] = true
	}
	var wishes [][]string
	for _, s := range api.Services {
		full, _, _ := strings.Cut(s.Source.Name, "[")
		wishes = append(wishes, []string{unqualified(full), path.Base(full), full})
	}
	stems = grant(wishes, taken, "Client", "Settler", "Namespace", "Errors")

	ids := slices.Sorted(maps.Keys(api.Types))
	wishes = nil
	for _, id := range ids {
		names := api.Types[id].Names
		wishes = append(wishes, append([]string{unqualified(names[0])}, names...))
	}
	types = map[shape.TypeID]string{}
	for i, name := range grant(wishes, taken, "") {
		types[ids[i]] = name
	}
	return stems, types
}

// grant gives each its first wish that is free with every suffix. Rivals for a name all move
// on to their next, so a name never passes from one type to another. After the last comes a number.
func grant(wishes [][]string, taken map[string]bool, suffixes ...string) []string {
	granted := make([]string, len(wishes))
	for round := 0; slices.Contains(granted, ""); round++ {
		rivals := map[string][]int{}
		for i, wish := range wishes {
			if granted[i] != "" {
				continue
			}
			name := identifier(wish[min(round, len(wish)-1)])
			if round >= len(wish) {
				name += strconv.Itoa(round + i)
			}
			rivals[name] = append(rivals[name], i)
		}
		for name, group := range rivals {
			if len(group) > 1 || slices.ContainsFunc(suffixes, func(suffix string) bool { return taken[name+suffix] }) {
				continue
			}
			granted[group[0]] = name
			for _, suffix := range suffixes {
				taken[name+suffix] = true
			}
		}
	}
	return granted
}

var (
	qualifier = regexp.MustCompile(`[^\[\]*, ]*\.`)
	spelled   = strings.NewReplacer("[]", " List ", "*", " Ptr ")
)

// unqualified drops the packages from a Go name.
func unqualified(name string) string { return qualifier.ReplaceAllString(name, "") }

// identifier joins the words of a Go name, each with a capital: cart.Page[[]cart.Item] becomes
// CartPageListCartItem. No keyword starts with a capital.
func identifier(name string) string {
	var out []rune
	for word := range strings.FieldsFuncSeq(spelled.Replace(name), func(r rune) bool {
		return r != '_' && !unicode.IsDigit(r) && (!unicode.IsLetter(r) || unicode.Is(unicode.Pattern_Syntax, r))
	}) {
		letters := []rune(word)
		out = append(append(out, unicode.ToUpper(letters[0])), letters[1:]...)
	}
	if len(out) == 0 || unicode.IsDigit(out[0]) {
		return "_" + string(out)
	}
	return string(out)
}

// methodNames returns the names in lower camel case. One that is taken gets an underscore after it.
func methodNames(methods []shape.Method) []string {
	// With a method called then, await would take a client for a promise.
	taken := strings.Fields("constructor then toString toLocaleString toJSON valueOf hasOwnProperty isPrototypeOf propertyIsEnumerable __proto__")
	start := len(taken)
	for _, m := range methods {
		name := lowerCamel(m.Name)
		for slices.Contains(taken, name) {
			name += "_"
		}
		taken = append(taken, name)
	}
	return taken[start:]
}

// lowerCamel lowers a name's first word: Add gives add, and URLFor gives urlFor.
func lowerCamel(name string) string {
	letters := []rune(name)
	for i := 0; i < len(letters) && unicode.IsUpper(letters[i]); i++ {
		if i > 0 && i+1 < len(letters) && unicode.IsLower(letters[i+1]) && string(letters[i+1:]) != "s" {
			break
		}
		letters[i] = unicode.ToLower(letters[i])
	}
	return string(letters)
}
