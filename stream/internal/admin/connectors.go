package admin

import (
	"net/http"
	"strconv"
)

func (a *api) about(*http.Request) reply {
	return reply{http.StatusOK, object{"version": a.Version, "commit": a.Commit, "kafka_cluster_id": a.Stream.State().ClusterID}}
}

func (a *api) health(*http.Request) reply {
	if !a.Stream.State().Started {
		return reply{http.StatusServiceUnavailable, object{"status": "starting", "message": "Worker is still starting up."}}
	}
	return reply{http.StatusOK, object{"status": "healthy", "message": "Worker has completed startup and is ready to handle requests."}}
}

func (a *api) connectors(r *http.Request) reply {
	wanted := r.URL.Query()["expand"]
	if len(wanted) == 0 {
		return reply{http.StatusOK, []string{a.Name}}
	}
	expanded := object{}
	for _, part := range wanted {
		switch part {
		case "info":
			expanded[part] = a.info().body
		case "status":
			expanded[part] = a.status().body
		}
	}
	return reply{http.StatusOK, object{a.Name: expanded}}
}

// named answers for the one connector that there is.
func (a *api) named(unknown string, answer func() reply) func(*http.Request) reply {
	return func(r *http.Request) reply {
		if name := r.PathValue("name"); name != a.Name {
			return failure(http.StatusNotFound, unknown, name)
		}
		return answer()
	}
}

func (a *api) info() reply {
	tasks := []object{}
	for id := range a.tasks(a.Stream.State()) {
		tasks = append(tasks, object{"connector": a.Name, "task": id})
	}
	return reply{http.StatusOK, object{"name": a.Name, "config": a.Config, "tasks": tasks, "type": "sink"}}
}

func (a *api) status() reply {
	s := a.Stream.State()
	return reply{http.StatusOK, object{"name": a.Name, "connector": a.stateOf(s, s.Started), "tasks": a.tasks(s), "type": "sink"}}
}

// tasks has one that is unassigned while this copy holds no partition.
func (a *api) tasks(s State) []object {
	tasks := make([]object, max(s.Tasks, 1))
	for id := range tasks {
		tasks[id] = a.stateOf(s, s.Tasks > 0)
		tasks[id]["id"] = id
	}
	return tasks
}

func (a *api) stateOf(s State, assigned bool) object {
	state := "UNASSIGNED"
	if s.Paused {
		state = "PAUSED"
	} else if assigned {
		state = "RUNNING"
	}
	return object{"state": state, "worker_id": a.Addr, "version": a.Version}
}

func (a *api) taskStatus(r *http.Request) reply {
	tasks, name := a.tasks(a.Stream.State()), r.PathValue("name")
	id, err := strconv.Atoi(r.PathValue("id"))
	if name != a.Name || err != nil || id < 0 || id >= len(tasks) {
		return failure(http.StatusNotFound, "No status found for task %s-%s", name, r.PathValue("id"))
	}
	return reply{http.StatusOK, tasks[id]}
}

func (a *api) setPaused(paused bool) reply {
	a.Stream.SetPaused(paused)
	return reply{code: http.StatusAccepted}
}
