package cli

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
)

// sizeFlag is a number of bytes. With no unit it is given in MiB.
type sizeFlag int64

var sizeForm = regexp.MustCompile(`^(\d{1,9}) ?(?:([KMG])(?:I?B)?)?$`)

func (s *sizeFlag) Set(text string) error {
	parts := sizeForm.FindStringSubmatch(strings.ToUpper(text))
	if parts == nil {
		return errors.New("write a whole number and a unit, like 500MiB or 2GiB")
	}
	number, _ := strconv.ParseInt(parts[1], 10, 64) // it has at most 9 digits
	*s = sizeFlag(number << map[string]int{"K": 10, "M": 20, "": 20, "G": 30}[parts[2]])
	return nil
}

func (s *sizeFlag) String() string {
	return strings.ReplaceAll(contracts.FormatBytes(int64(*s)), " ", "")
}

func (*sizeFlag) Type() string { return "size" }

func sizeOf(files []contracts.File) (bytes int64) {
	for _, file := range files {
		bytes += min(file.Size, contracts.MaxFileBytes) // an input may claim any
	}
	return bytes
}

// roughSize writes a file's size for a person.
func roughSize(bytes int64) string {
	for i, unit := range []string{"GiB", "MiB", "KiB"} {
		if scale := int64(1) << (30 - 10*i); bytes >= scale {
			return fmt.Sprintf("%.1f %s", float64(bytes)/float64(scale), unit)
		}
	}
	return count(int(bytes), "byte")
}
