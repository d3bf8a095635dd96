package httpapi

func (s *server) canaryRoutes() {}
