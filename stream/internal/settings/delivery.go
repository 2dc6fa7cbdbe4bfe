package settings

// Delivery says how records reach the output, and what becomes of those that fail.
type Delivery struct{}

func (p *parser) delivery(Settings) Delivery { return Delivery{} }
