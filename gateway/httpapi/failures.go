package httpapi

func (s *server) failureRoutes() {}
