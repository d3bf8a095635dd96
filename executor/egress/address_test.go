package egress

import (
	"net/netip"
	"slices"
	"strings"
	"testing"
)

func parseAll(list string) []netip.Addr {
	var addresses []netip.Addr
	for field := range strings.FieldsSeq(list) {
		addresses = append(addresses, netip.MustParseAddr(field))
	}
	return addresses
}

// Nothing here is dialled: the rule is a pure function.
func TestAddressRule(t *testing.T) {
	const public = "8.8.8.8 172.32.0.1 100.128.0.1 223.255.255.255 2606:4700::1 64:ff9b::808:808 2002:808:808::1"
	for name, c := range map[string]struct{ found, hosts, want string }{
		"public":          {found: public, want: public},
		"mapped public":   {found: "::ffff:8.8.8.8", want: "8.8.8.8"},
		"private":         {found: "10.0.0.1 172.31.255.255 192.168.1.1 100.64.0.1 fd00::1 fec0::1"},
		"local":           {found: "127.0.0.1 127.9.9.9 ::1 0.0.0.0 0.1.2.3 :: 169.254.1.1 fe80::1 fe80::1%eth0 2606:4700::1%eth0"},
		"special":         {found: "224.0.0.1 240.0.0.1 255.255.255.255 192.0.0.8 192.0.2.1 198.19.0.1 ff02::1 100::1 2001::1 2001:db8::1"},
		"embedded":        {found: "::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::7f00:1 64:ff9b:1::1 2002:c0a8:101::1"},
		"listed":          {found: "10.0.0.5 10.0.0.6 fd00::1", hosts: "10.0.0.5:1 [fd00::1]:443", want: "10.0.0.5 fd00::1"},
		"name alone":      {found: "::1 127.0.0.1", hosts: "localhost:8443"},
		"partly listed":   {found: "::1 ::ffff:127.0.0.1", hosts: "127.0.0.1:443 localhost:8443", want: "127.0.0.1"},
		"partly public":   {found: "10.0.0.1 8.8.8.8", want: "8.8.8.8"},
		"another's alias": {found: "64:ff9b::a00:5", hosts: "10.0.0.5:443"},
	} {
		if got := allowedAddresses(parseAll(c.found), strings.Fields(c.hosts)); !slices.Equal(got, parseAll(c.want)) {
			t.Errorf("%s: allowed %v, want [%s]", name, got, c.want)
		}
	}
}
