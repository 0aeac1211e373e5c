package simulator

import (
	"bytes"
	"fmt"
	"reflect"
	"time"

	"github.com/devir-dev/devir/internal/core/state"
)

// findDifference returns the path of a value that differs between a and b, or "". Unlike
// reflect.DeepEqual, it treats nil and empty as equal, and compares times as instants.
// Unlike a comparison of their JSON, it detects a field that is not marshalled.
func findDifference[T any](a, b T) string {
	if path, differs := compareValues(reflect.ValueOf(a), reflect.ValueOf(b)); differs {
		return fmt.Sprintf("%T%s", a, path)
	}
	return ""
}

func compareValues(a, b reflect.Value) (path string, differs bool) {
	if !a.IsValid() || !b.IsValid() {
		return "", a.IsValid() != b.IsValid()
	}
	switch a.Kind() {
	case reflect.Pointer:
		if a.Pointer() == b.Pointer() {
			return "", false
		}
		return compareValues(a.Elem(), b.Elem())
	case reflect.Struct:
		return compareFields(a, b)
	case reflect.Slice, reflect.Map:
		return compareElements(a, b)
	}
	return "", !a.Equal(b)
}

func compareFields(a, b reflect.Value) (string, bool) {
	if at, ok := reflect.TypeAssert[time.Time](a); ok {
		bt, _ := reflect.TypeAssert[time.Time](b)
		return "", !at.Equal(bt)
	}
	if aTokens, ok := reflect.TypeAssert[state.TokenSet](a); ok {
		bTokens, _ := reflect.TypeAssert[state.TokenSet](b)
		return compareValues(reflect.ValueOf(aTokens.ToMap()), reflect.ValueOf(bTokens.ToMap()))
	}
	for i := range a.NumField() {
		// A lineage depends on when its process restarted. checkRefold covers it.
		if a.Type().Field(i).Name == "lineage" {
			continue
		}
		if path, differs := compareValues(a.Field(i), b.Field(i)); differs {
			return "." + a.Type().Field(i).Name + path, true
		}
	}
	return "", false
}

func compareElements(a, b reflect.Value) (string, bool) {
	switch {
	case a.Len() != b.Len():
		return "", true
	case a.Kind() == reflect.Map:
		for _, key := range a.MapKeys() {
			if path, differs := compareValues(a.MapIndex(key), b.MapIndex(key)); differs {
				return fmt.Sprintf("[%v]%s", key, path), true
			}
		}
	case a.Type().Elem().Kind() == reflect.Uint8:
		return "", !bytes.Equal(a.Bytes(), b.Bytes())
	default:
		for i := range a.Len() {
			if path, differs := compareValues(a.Index(i), b.Index(i)); differs {
				return fmt.Sprintf("[%d]%s", i, path), true
			}
		}
	}
	return "", false
}
