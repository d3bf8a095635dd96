package cli

import (
	"strings"
	"testing"
)

func TestAFrameworksNameGivesAToolsName(t *testing.T) {
	for theirs, want := range map[string]string{
		"get-weather_": "get-weather_", "weather.get": "weather_get", "Search the web!": "Search_the_web",
		"_hidden": "hidden", "2fa": "tool_2fa", "天气": "", strings.Repeat("a", 70): strings.Repeat("a", 64),
	} {
		if got := toolName(theirs); got != want {
			t.Errorf("%q gave %q, want %q", theirs, got, want)
		}
	}
}
