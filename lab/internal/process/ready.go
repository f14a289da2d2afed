package process

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	probeInterval = 25 * time.Millisecond
	readyTimeout  = time.Minute
)

// WaitReady waits until url answers 200. It polls, because a port that is not
// open yet offers nothing to watch.
func (p *Process) WaitReady(url string) error {
	probe := http.Client{Timeout: time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	err := wait.PollUntilContextTimeout(context.Background(), probeInterval, readyTimeout, true,
		func(context.Context) (bool, error) {
			if !p.Running() {
				return false, errors.New("the program ended")
			}
			response, err := probe.Get(url)
			if err != nil {
				return false, nil
			}
			return response.StatusCode == http.StatusOK, response.Body.Close()
		})
	if err != nil {
		return fmt.Errorf("wait for %s: %w", url, err)
	}
	return nil
}
