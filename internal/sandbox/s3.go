package sandbox

type object struct{ body []byte }

// PutObject stores an object at bucket/key.
func (a *Account) PutObject(path string, body []byte) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.objects[path] = object{body: body}
}

// HasObject reports whether there is an object at bucket/key.
func (a *Account) HasObject(path string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	_, found := a.objects[path]
	return found
}
