package report

import (
	"fmt"
	"strconv"
)

// number returns x to three significant digits, or more if it is 1000 or above.
func number(x float64) string {
	decimals := 0
	for limit := 99.95; x != 0 && x < limit && decimals < 4; limit /= 10 {
		decimals++
	}
	return strconv.FormatFloat(x, 'f', decimals, 64)
}

// duration returns a time with a fitting unit, such as "12.3 µs".
func duration(s float64) string {
	for _, unit := range []string{"s", "ms", "µs"} {
		if s >= 0.9995 {
			return number(s) + " " + unit
		}
		s *= 1000
	}
	return number(s) + " ns"
}

// giga returns a rate in billions a second, for GFLOPS or GB/s, without the unit.
func giga(perSecond float64) string { return number(perSecond / 1e9) }

// byteSize returns a number of bytes in binary units, such as "32 KiB".
func byteSize(bytes int) string {
	size, units := float64(bytes), []string{"B", "KiB", "MiB", "GiB"}
	for size >= 1024 && len(units) > 1 {
		size, units = size/1024, units[1:]
	}
	return fmt.Sprintf("%.4g %s", size, units[0])
}

// percent returns a fraction as a percentage, with a decimal if it is under 10%.
func percent(fraction float64) string {
	if fraction < 0.0995 {
		return fmt.Sprintf("%.1f%%", 100*fraction)
	}
	return fmt.Sprintf("%.0f%%", 100*fraction)
}

// plural returns a count with its noun, such as "1 thread" or "2 threads".
func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
