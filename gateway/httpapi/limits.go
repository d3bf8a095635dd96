package httpapi

func (s *server) limitRoutes() {}
