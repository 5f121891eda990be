package secret

// maxRemembered leaves out whole files, which are recognised by what is in them.
const maxRemembered = 16 << 10

// Values returns the secrets that m knows, so that another Mask can be given
// them without reading their states again.
func (m *Mask) Values() (values []string) {
	for value := range m.values.all {
		if len(value) <= maxRemembered {
			values = append(values, value)
		}
	}
	return values
}
