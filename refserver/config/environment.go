package config

import (
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"github.com/qilbee-tools/platform/refserver"
)

// variablePrefix differs from the client's QILBEE_, so that one shell can hold both.
const variablePrefix = "QILBEED_"

// override applies variables named after settings: QILBEED_VAULT_ADDRESS is vault.address.
func (c *Config) override(environment []string) error {
	settings := map[string]any{}
	index(settings, variablePrefix, reflect.ValueOf(c).Elem())
	for name, webhook := range c.Webhooks {
		prefix := variablePrefix + "WEBHOOKS_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_")) + "_"
		index(settings, prefix, reflect.ValueOf(webhook).Elem())
	}
	for _, variable := range environment {
		name, text, _ := strings.Cut(variable, "=")
		if !strings.HasPrefix(name, variablePrefix) {
			continue
		}
		if err := assign(settings[name], text); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

func index(settings map[string]any, prefix string, section reflect.Value) {
	for field, value := range section.Fields() {
		name := prefix + strings.ToUpper(field.Tag.Get("toml"))
		_, isText := reflect.TypeAssert[encoding.TextUnmarshaler](value.Addr())
		if isText || value.Kind() != reflect.Struct {
			settings[name] = value.Addr().Interface()
		} else {
			index(settings, name+"_", value)
		}
	}
}

func assign(setting any, text string) (err error) {
	switch setting := setting.(type) {
	case encoding.TextUnmarshaler:
		err = setting.UnmarshalText([]byte(text))
	case *string:
		*setting = text
	case *bool:
		*setting, err = strconv.ParseBool(text)
	case *int:
		*setting, err = strconv.Atoi(text)
	case *float64:
		*setting, err = strconv.ParseFloat(text, 64)
	case *[]string:
		*setting = strings.Fields(strings.ReplaceAll(text, ",", " "))
	case *[]refserver.Role:
		*setting = nil
		for role := range strings.SplitSeq(text, ",") {
			*setting = append(*setting, refserver.Role(strings.TrimSpace(role)))
		}
	default:
		err = errors.New("unknown setting")
	}
	return err
}
