package record

import "context"

// Keys lists the function's records in order: those of the stacks of one name, or with no name all.
func (s Store) Keys(ctx context.Context, stackName string) ([]string, error) {
	if stackName == "" {
		return s.bucket.Keys(ctx, s.function+"/")
	}
	return s.bucket.Keys(ctx, s.stackPrefix(stackName))
}
