package httpapi

func (s *server) caseRoutes() {}
