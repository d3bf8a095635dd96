package postgres

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strings"

	"github.com/lib/pq"
)

// ParseURL reads a URL or DSN, and like libpq, the PG variables. Its errors quote no password.
func ParseURL(dsn string) (pq.Config, error) {
	config, err := pq.NewConfig(hostsAsParameters(dsn))
	if err == nil {
		return config, nil
	}
	if _, err := pq.NewConfig(""); err != nil {
		return config, fmt.Errorf("a PG variable in the environment cannot be used: %w", err)
	}
	return config, errors.New(
		"the database URL must look like postgres://USER:PASSWORD@HOST:PORT/NAME?sslmode=verify-full",
	)
}

// hostList splits a URL around a list of hosts, which package url cannot parse.
var hostList = regexp.MustCompile(`^(postgres(?:ql)?://(?:[^/?]*@)?)([^/?@]*,[^/?@]*)([/?].*)?$`)

// hostsAsParameters rewrites libpq's //a:5432,b:5433/ as ?host=a,b&port=5432,5433.
// Given the first, lib/pq takes each port for part of a host's name.
func hostsAsParameters(dsn string) string {
	parts := hostList.FindStringSubmatch(dsn)
	if parts == nil || !strings.Contains(parts[2], ":") {
		return dsn
	}
	address, err := url.Parse(parts[1] + "host" + parts[3])
	if err != nil {
		return dsn
	}
	query := address.Query()
	var hosts, ports []string
	for entry := range strings.SplitSeq(parts[2], ",") {
		host, port, err := net.SplitHostPort(entry)
		if err != nil {
			host = strings.Trim(entry, "[]")
		}
		hosts, ports = append(hosts, host), append(ports, cmp.Or(port, query.Get("port"), "5432"))
	}
	query.Set("host", strings.Join(hosts, ","))
	query.Set("port", strings.Join(ports, ","))
	address.Host, address.Path, address.RawQuery = "", cmp.Or(address.Path, "/"), query.Encode()
	return address.String()
}
