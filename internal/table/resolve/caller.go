package resolve

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/deltasync/deltasync/catalog"
	"github.com/deltasync/deltasync/internal/table/entry"
	"github.com/deltasync/deltasync/internal/table/refusal"
	"github.com/deltasync/deltasync/internal/table/state"
	"github.com/deltasync/deltasync/sync/plan"
)

// Caller says whose Glue catalog a target with no CatalogID means. The zero value does not know.
type Caller struct {
	// Account is set where it takes no request to know it, as with an assumed role.
	Account string
	// Find, if set, looks up the account of the credentials that are used where no role is.
	Find func(context.Context) (string, error)
}

// Identify returns the account, or "" if there is no way to tell.
func (c Caller) Identify(ctx context.Context) (string, error) {
	if c.Account != "" || c.Find == nil {
		return c.Account, nil
	}
	return c.Find(ctx)
}

// CheckCatalog refuses a catalog of another region or account than the one that an entry is published in.
// A sync would make a second table there, and leave the first to go wrong without a sign.
func (c Caller) CheckCatalog(ctx context.Context, s *state.State, opened catalog.Catalog) error {
	if s.Target == nil || s.Target.Catalog == plan.File {
		return nil
	}
	if s.Region != "" && s.Region != opened.Region() {
		remedy := fmt.Sprintf("use --region %s, or set catalog-region to %[1]s", s.Region)
		return elsewhere(s, s.Region, opened.Region(), remedy)
	}
	// A table that no role has a part in costs no request.
	if s.Target.CatalogID != "" || s.Account == "" && c.Account == "" {
		return nil
	}
	there, err := c.accountOf(ctx, s)
	if err != nil {
		return err
	}
	here, err := c.Identify(ctx)
	if err != nil || there == "" || here == "" || here == there {
		return err
	}
	// A resource link leads to another account's table.
	if table, err := opened.Table(ctx, entry.Name(*s.Target)); err == nil && table.Identity == s.Identity {
		return nil
	}
	return elsewhere(s, "account "+there, here, "use its credentials, or one of its roles as catalog-role-arn")
}

// accountOf returns the account that an entry is published in, or "" if there is no way to tell.
func (c Caller) accountOf(ctx context.Context, s *state.State) (string, error) {
	if !s.IsPublished() && s.Region != "" && s.Account == "" { // A first sync was begun without a role.
		return Caller{Find: c.Find}.Identify(ctx)
	}
	owner, _, _ := strings.Cut(s.Identity, "@")
	return cmp.Or(s.Account, owner), nil
}

func elsewhere(s *state.State, there, here, remedy string) error {
	published := "published"
	if !s.IsPublished() {
		published = "partly published"
	}
	if s.Made || !s.IsPublished() && !s.KeepsName {
		remedy += "; to move it, unpublish it there first"
	}
	reason := fmt.Sprintf("%s is %s in %s, not %s", entry.Name(*s.Target), published, there, here)
	return refusal.New(plan.OtherTarget, reason, remedy)
}
