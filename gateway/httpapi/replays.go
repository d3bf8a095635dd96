package httpapi

func (s *server) replayRoutes() {}
