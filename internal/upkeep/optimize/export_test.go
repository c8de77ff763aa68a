package optimize

// WithMaxFiles lowers the limit of a commit.
func (o Options) WithMaxFiles(n int) Options {
	o.maxFiles = n
	return o
}
