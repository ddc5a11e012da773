package attr

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestNumbers(t *testing.T) {
	nines := strings.Repeat("9", 38)
	for _, tc := range []struct {
		in, want string // no want: refused
		size     int
	}{
		{"-0.00", "0", 1}, {"+012.50", "12.5", 3}, {"1e3", "1000", 2}, {"-.15E-1", "-0.015", 4}, {"1.5", "1.5", 3},
		{nines + "e88", nines + strings.Repeat("0", 88), 20}, {"1e-130", "0." + strings.Repeat("0", 129) + "1", 2},
		{in: nines + "9"}, {in: "1e126"}, {in: "9e-131"}, {in: "1e99999999999"}, {in: ""}, {in: "."}, {in: "1e"}, {in: "Inf"}, {in: "0x1"},
	} {
		if v, err := Number(tc.in); v.Text() != tc.want || v.Size() != tc.size || (err != nil) != (tc.want == "") {
			t.Errorf("%q: got %q of %d bytes, error %v", tc.in, v.Text(), v.Size(), err)
		}
	}
}

func TestOrderAndDifferenceAgreeWithBigRat(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	draw := func(scale int) (Value, *big.Rat) {
		text := fmt.Sprintf("%de%d", rng.IntN(401)-200, scale+rng.IntN(3))
		v, err := Number(text)
		if err != nil {
			t.Fatal(err)
		}
		exact, _ := new(big.Rat).SetString(text)
		return v, exact
	}
	for range 2000 {
		scale := rng.IntN(250) - 130
		a, x := draw(scale)
		b, y := draw(scale)
		if strings.Compare(a.Order(), b.Order()) != x.Cmp(y) {
			t.Fatalf("%s and %s sort wrongly", a.Text(), b.Text())
		}
		difference, err := Add(a, b, -1)
		if got, _ := new(big.Rat).SetString(difference.Text()); err != nil || got.Cmp(x.Sub(x, y)) != 0 {
			t.Fatalf("%s - %s = %s, error %v", a.Text(), b.Text(), difference.Text(), err)
		}
	}
}
