package httpapi

func (s *server) offboardingRoutes() {}
