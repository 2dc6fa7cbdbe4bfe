package settings

// Listen says where the admin API is served.
type Listen struct{}

func (p *parser) listen() Listen { return Listen{} }
