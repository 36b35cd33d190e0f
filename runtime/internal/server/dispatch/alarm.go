package dispatch

import "fmt"

// KeepAlarms makes keeper the one that keeps the alarms of the dispatcher's objects,
// and returns the name of their service.
func (d *Dispatcher) KeepAlarms(keeper any) (service string, err error) {
	transactional := false
	for _, m := range d.service.Methods {
		transactional = transactional || m.Policy.Transactional
	}
	switch service = d.service.Name; {
	case d.impl.Open == nil:
		err = fmt.Errorf("%s is served without objects; alarms need a //do:object", service)
	case !transactional:
		err = fmt.Errorf("%s has no //do:transactional method, so nothing could set an alarm", service)
	case !d.server.KeepAlarms(keeper):
		err = fmt.Errorf("this dispatcher of %s has alarms already", service)
	}
	return service, err
}
