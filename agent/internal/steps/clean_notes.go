package steps

import (
	"encoding/json"
	"fmt"
	"os"
)

// notesVersion is the format of the files in which the steps keep what they know.
const notesVersion = 1

type versioned struct {
	Version int `json:"version"`
}

// readNotes refuses a later format: half understood, it could spare too little.
func readNotes[T storedBaseline | storedClues | storedImage](path string) (notes T, _ error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return notes, err
	}
	var v versioned
	if err := json.Unmarshal(data, &v); err != nil {
		return notes, err
	}
	if v.Version > notesVersion {
		return notes, fmt.Errorf("its format %d needs a newer agent than this one, which reads %d", v.Version, notesVersion)
	}
	err = json.Unmarshal(data, &notes)
	return notes, err
}
