package contracts

import (
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// MaxHosts bounds a profile's hosts, and each list of a call's Traffic.
const MaxHosts = 64

// The last label starts with a letter, so that no name can be read as an address, as 127.1 would be.
var isHostName = matcher(`^([a-z0-9_][a-z0-9_-]{0,62}\.){0,16}[a-z][a-z0-9-]{0,62}$`)

// Traffic is where a call asked its proxy to connect, each as HOST:PORT.
type Traffic struct {
	Reached []string `json:"reached"`
	Refused []string `json:"refused"`
	// Requests are at least those that were sent: the list is cut, and a journal may have been restored.
	Requests []SentRequest `json:"requests,omitzero" doc:"At least these were sent, or about to be: the first 64, or 256 of a call whose executor lost it."`
	Hints    []string      `json:"hints,omitzero" doc:"What the proxy saw that may explain a failure, such as a placeholder that it did not replace."`
}

// CleanHost writes a host in the one form in which hosts are compared: a
// lower-case name or an address, and a port, which is 443 unless given.
func CleanHost(host string) (string, error) {
	name, port, err := net.SplitHostPort(host)
	if err != nil {
		name, port = strings.Trim(host, "[]"), "443"
	}
	name = strings.TrimSuffix(strings.ToLower(name), ".")
	address, errAddress := netip.ParseAddr(name)
	if errAddress == nil {
		name = address.Unmap().String()
	}
	number, errPort := strconv.ParseUint(port, 10, 16)
	if errPort != nil || number == 0 || address.Zone() != "" || (errAddress != nil && !isHostName(name)) {
		return "", InvalidRequest.Errorf(
			"host %.300q must be a name or an address with an optional port, like api.example.com or 10.0.0.5:8443, and no scheme, path or wildcard",
			host,
		)
	}
	return net.JoinHostPort(name, strconv.FormatUint(number, 10)), nil
}

// CleanHosts is CleanHost for a list, which it sorts and rids of repeats.
func CleanHosts(hosts []string) ([]string, error) {
	if len(hosts) > MaxHosts {
		return nil, LimitExceeded.Errorf("there are %d hosts, over the limit of %d", len(hosts), MaxHosts)
	}
	var cleaned []string
	for _, host := range hosts {
		clean, err := CleanHost(host)
		if err != nil {
			return nil, err
		}
		cleaned = append(cleaned, clean)
	}
	slices.Sort(cleaned)
	return slices.Compact(cleaned), nil
}

// IsLoopback reports whether a host is this machine, where a credential may travel in the clear.
func IsLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || (err == nil && address.IsLoopback())
}

// IsSecureURL reports whether a credential may be sent to a URL: it is HTTPS, or plain HTTP to this machine.
func IsSecureURL(address *url.URL) bool {
	return address.Scheme == "https" || (address.Scheme == "http" && IsLoopback(address.Hostname()))
}
