package athenaquery

import "time"

func (r *Runner) SetPatience(patience time.Duration) { r.patience = patience }
