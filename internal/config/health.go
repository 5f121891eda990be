package config

import (
	"cmp"
	"errors"
	"net"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
)

const defaultListen = "127.0.0.1:9847"

type healthSyntax struct {
	Listen *hcl.Attribute `hcl:"listen"`
}

func (p *parser) health(s *healthSyntax) (listen string) {
	if s == nil {
		return ""
	}
	return cmp.Or(setting(p, s.Listen, parseListen), defaultListen)
}

// parseListen takes a missing host for loopback, where Go would take it for all.
func parseListen(text string) (string, error) {
	if !strings.Contains(text, ":") {
		text = ":" + text
	}
	host, port, err := net.SplitHostPort(text)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return "", errors.New(`write an address such as "127.0.0.1:9847", or "0.0.0.0:9847" for every interface`)
	}
	return net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port), nil
}
