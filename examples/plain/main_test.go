package main

func Example() {
	main()
	// Output:
	// 201 Created: charge 1
	// replayed: true
	// charges: 1
}
