package console

import (
	"fmt"
	"html/template"
	"math"
	"strings"
	"time"

	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/internal/plaintext"
)

var formats = template.FuncMap{
	"ago": ago, "age": age, "count": count, "words": words, "sentence": sentence, "tone": tone, "rate": rate,
	"millis": millis, "mebibytes": mebibytes, "decimal": decimal, "unixMilli": time.UnixMilli, "join": strings.Join,
	"json": jsonBlock, "text": textBlock, "change": showChange, "compact": compactJSON,
	"withoutAdvice": withoutAdvice, "summary": plaintext.Summary, "abridge": plaintext.Abridge,
	"shortDigest": shortDigest, "requests": requestsOf,
}

func ago(at time.Time) string {
	switch {
	case time.Since(at).Abs() < 5*time.Second:
		return "just now"
	case time.Until(at) > 0:
		return "in " + age(at)
	}
	return age(at) + " ago"
}

func age(at time.Time) string {
	switch since := time.Since(at).Abs(); {
	case since < time.Minute:
		return fmt.Sprintf("%d s", since/time.Second)
	case since < time.Hour:
		return fmt.Sprintf("%d min", since/time.Minute)
	case since < 48*time.Hour:
		return fmt.Sprintf("%d h", since/time.Hour)
	default:
		return fmt.Sprintf("%d days", since/(24*time.Hour))
	}
}

func count(n any, noun string) string {
	if fmt.Sprint(n) != "1" {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// words writes a state or a code for a person.
func words(code any) string { return strings.ReplaceAll(fmt.Sprint(code), "_", " ") }

// sentence closes a message. It leaves the first letter alone, which may be that of a tool's name.
func sentence(message any) string { return strings.TrimSuffix(fmt.Sprint(message), ".") + "." }

// tone is the colour of a state.
func tone(state any) string {
	switch fmt.Sprint(state) {
	case "succeeded", "accepted", "passed", "healthy", "ready", "adopted", "improved", "current":
		return "good"
	case "failed", "rejected", "revoked", "unhealthy", "not_improved", "safety_failure":
		return "bad"
	case "pending_or_unknown", "unknown", "abandoned", "incomplete", "unknown_consumption", "draining",
		"cancellation_requested", "due":
		return "warn"
	case "running", "requested", "generating", "testing":
		return "busy"
	}
	return "plain"
}

// rate rounds down, so that 100% means every one.
func rate(share float64) string { return fmt.Sprintf("%g%%", math.Floor(share*1000+1e-9)/10) }

// shortDigest is empty for any other text.
func shortDigest(text string) string {
	if sum := digest.Digest(text); sum.Valid() {
		return sum.Short()
	}
	return ""
}

func decimal(x float64) string { return fmt.Sprintf("%.3f", x) }

func millis(ms *int64) string {
	switch {
	case ms == nil:
		return "unknown"
	case *ms < 1000:
		return fmt.Sprint(*ms, " ms")
	}
	return fmt.Sprintf("%.1f s", float64(*ms)/1000)
}

func mebibytes(size *int64) string {
	if size == nil {
		return "unknown"
	}
	return fmt.Sprintf("%.1f MiB", float64(*size)/(1<<20))
}
