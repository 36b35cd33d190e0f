package directive

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/dogen/dogen/internal/gen/model"
	"github.com/dogen/dogen/internal/shared/policy"
)

const timeoutMs = "timeoutMs"

var keys = []string{
	string(model.MaxRetries), string(model.Timeout), timeoutMs, string(model.Backoff),
	string(model.MaxBackoff), string(model.AttemptTimeout), string(model.Replay), string(model.Unknown),
}

func (l *line) retry() {
	for _, word := range l.words {
		key, text, ok := strings.Cut(word.Text, "=")
		if !ok || key == "" {
			l.problemf(word.Pos, "%q in //do:retry is not key=value; write as in maxRetries=2, with no spaces around =", word.Text)
			continue
		}
		setting, amount, err := parseSetting(key, text)
		if err != nil {
			l.problemf(word.Pos, "%v", err)
			continue
		}
		l.assign(setting, Value{amount, word.Pos})
	}
}

// parseSetting reads key=text and checks its range. Whether backoff is within
// maxBackoff is known only after inheritance.
func parseSetting(key, text string) (model.Setting, int64, error) {
	switch setting := model.Setting(key); setting {
	case model.MaxRetries:
		n, err := strconv.Atoi(text)
		if err != nil {
			return "", 0, fmt.Errorf("maxRetries is %q; write a whole number from 0 to %d", text, policy.MostRetries)
		}
		return setting, int64(n), policy.CheckMaxRetries(n)
	case timeoutMs:
		ms, err := strconv.ParseInt(text, 10, 32)
		if err != nil {
			return "", 0, fmt.Errorf("timeoutMs is %q; write a whole number from %d to %d", text, policy.MinTimeout.Milliseconds(), policy.MaxTimeout.Milliseconds())
		}
		d := time.Duration(ms) * time.Millisecond
		return model.Timeout, int64(d), policy.CheckTimeout(d)
	case model.Timeout, model.Backoff, model.MaxBackoff, model.AttemptTimeout:
		d, err := time.ParseDuration(text)
		if err != nil {
			return "", 0, fmt.Errorf("%s is %q; write a duration with its unit, such as 500ms or 2s", key, text)
		}
		if setting == model.Timeout {
			return setting, int64(d), policy.CheckTimeout(d)
		}
		return setting, int64(d), policy.CheckPositive(key, d)
	case model.Replay:
		switch text {
		case "reject":
			return setting, 0, nil
		case "result":
			return setting, 1, nil
		}
		return "", 0, fmt.Errorf("replay is %q; write reject or result", text)
	case model.Unknown:
		switch text {
		case "ignore":
			return setting, 0, nil
		case "reject":
			return setting, 1, nil
		}
		return "", 0, fmt.Errorf("unknown is %q; write ignore or reject", text)
	case model.Isolation:
		return "", 0, fmt.Errorf("%s is not a key of //do:retry; write it after //do:transactional", key)
	case model.Retryable, model.Transactional, "key":
		return "", 0, fmt.Errorf("%s is not a key of //do:retry; write //do:%[1]s on a line of its own", key)
	}
	return "", 0, fmt.Errorf("unknown key %q in //do:retry; %s", key, suggest(key, "", keys))
}
