package main

func Example() {
	main()
	// Output:
	// after a lost reply: 500 <nil>
	// with a request_id: 600 <nil>
	// with a request_id: 600 <nil>
	// outcome unknown: Unavailable
	// after settling: 620 <nil>
}
