package httpapi

func (s *server) usageRoutes() {}
