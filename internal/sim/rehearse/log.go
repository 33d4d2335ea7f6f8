package rehearse

import "sync"

// functionLog is what the functions of a world write to. Several run at once, and one may
// still be winding down after its reply, when the owner of World.Log has gone on to read it.
type functionLog struct {
	world *World
	mu    sync.Mutex
	ended bool
}

func (l *functionLog) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ended {
		return len(line), nil
	}
	return l.world.Log.Write(line)
}

func (l *functionLog) end() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ended = true
}

// Close ends the invocations that are left. Nothing is written to Log once it has returned.
func (w *World) Close() {
	w.log.end()
	w.Account.Close()
}
