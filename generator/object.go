package generator

import "github.com/dave/jennifer/jen"

func (s *service) writeNamespace() {
	s.doc("%s makes stubs for named %s objects. It is safe for concurrent use.", s.api.Namespace, s.Name)
	s.file.Type().Add(s.declare(s.api.Namespace)).Struct(jen.Id(s.stubField).Op("*").Add(s.qual(stubPath, "Namespace")))
	s.writeConstructor(s.api.NewNamespace, s.api.Namespace, "NewNamespace", "a namespace")

	locals := s.locals()
	n, name, id, opts := locals.pick("n"), locals.pick("name"), locals.pick("id"), locals.pick("opts")
	method := func(method string, params ...jen.Code) *jen.Statement {
		return s.Func().Params(jen.Id(n).Op("*").Add(s.use(s.api.Namespace))).Id(method).Params(params...)
	}
	forward := func(method string, args ...string) *jen.Statement {
		return jen.Id(n).Dot(s.stubField).Dot(method).Call(ids(args)...)
	}
	client, objectID := jen.Op("*").Add(s.use(s.api.Client)), s.qual(doPath, "ObjectID")

	s.doc("GetByName returns a stub for the object called %s. It sends nothing.", name)
	method("GetByName", jen.Id(name).String(), s.options(opts, "ClientOption")).Add(client).Block(
		s.returnWrapped(s.api.Client, forward("GetByName", name, opts)),
	)
	s.doc("Get returns a stub for the object that %s identifies. It sends nothing.", id)
	method("Get", jen.Id(id).Add(objectID), s.options(opts, "ClientOption")).Add(client).Block(
		s.returnWrapped(s.api.Client, forward("Get", id, opts)),
	)
	s.doc("IDFromName returns the ID of the object called %s.", name)
	method("IDFromName", jen.Id(name).String()).Add(objectID).Block(jen.Return(forward("IDFromName", name)))
	s.doc("NewUniqueID returns the ID of an object that nobody has used yet.")
	method("NewUniqueID").Add(objectID).Block(jen.Return(forward("NewUniqueID")))
}

func (s *service) writeObjects() {
	open := jen.Func().Params(jen.Id("ctx").Add(s.qual("context", "Context")), jen.Id("name").String()).Params(s.use(s.Name), jen.Error())
	s.writeServer(s.api.NewObjects, "NewObjects", "open", open,
		"%s returns a dispatcher that serves the objects that %s makes at /%s/, and keeps the records of their calls in %s. Each object runs one call at a time.")
}
