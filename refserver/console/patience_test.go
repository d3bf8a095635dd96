package console

import "time"

// On a busy machine, the page that follows a call's form must still show how the call ended.
func init() { callWait = 3 * time.Minute }
