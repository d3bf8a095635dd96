package upgrade_test

import "time"

// offboarding leaves a tenant that is suspended, and one that is deleted.
func (s scene) offboarding() {
	must(s.admin.CreateTenant(s.ctx, "waiting"))
	must(s.admin.SuspendTenant(s.ctx, "waiting"))
	leaving := s.Connect(s.t, must(s.admin.CreateTenant(s.ctx, "withdrawn")).Token, "")
	must(leaving.SetSecret(s.ctx, "TOKEN", "of a deleted tenant"))
	must(s.admin.DeleteTenant(s.ctx, "withdrawn"))
	if d := must(s.admin.TenantDeletion(s.ctx, "withdrawn", time.Minute)); !d.Ended() {
		s.t.Fatalf("the deletion is %+v", d)
	}
}
