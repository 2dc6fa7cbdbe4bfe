package sdk

// Retriable marks an error of Mend as one that may pass, such as a service that
// does not answer. A stream offers the record again for as long as
// errors.retry.timeout allows; after that, and on disk, the record fails as for
// any other error. It returns nil for nil.
func Retriable(err error) error {
	if err == nil {
		return nil
	}
	return retriable{err}
}

type retriable struct{ error }

func (r retriable) Unwrap() error { return r.error }
