#include "unit.h"

#include "collect/container_path.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define OUTER "ffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff"
#define UID "81e09ae0-12ec-4ec5-94b8-51cda7906370"
#define UID_ "81e09ae0_12ec_4ec5_94b8_51cda7906370"
#define STATIC_UID "33d556edd3ae8ef21980288cef77ae8b"
#define SESSION "/user.slice/user-1000.slice/user@1000.service"
#define POD_SLICE "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod" UID_ ".slice"

TEST(paths_give_unit_and_ids)
{
	static const struct {
		const char *path, *unit, *container_id, *pod_uid;
		uid_t user;
	} cases[] = {
		{"/", "", "", "", 0},
		{"/system.slice/nginx.service", "nginx.service", "", "", 0},
		{"/system.slice/podman.service/workers", "podman.service", "", "", 0},
		{SESSION "/app.slice/sync.service", "sync.service", "", "", 1000},
		{"/docker/" ID, "", ID, "", 0},
		{"/../../docker/" ID, "", ID, "", 0},
		{"/docker/0" ID, "", "", "", 0},
		{"/system.slice/docker-" ID ".scope", "docker-" ID ".scope", ID, "", 0},
		{"/system.slice/docker-" ID ".scope/system.slice/cron.service",
	         "docker-" ID ".scope", ID, "", 0},
		{"/docker/" OUTER "/docker/" ID, "", ID, "", 0},
		{"/kubepods/besteffort/pod" UID "/" ID, "", ID, UID, 0},
		{"/kubepods/pod" STATIC_UID "/crio-" ID, "", ID, STATIC_UID, 0},
		{POD_SLICE "/cri-containerd-" ID ".scope", "cri-containerd-" ID ".scope", ID, UID,
	         0},
		{POD_SLICE "/crio-" ID ".scope/container", "crio-" ID ".scope", ID, UID, 0},
		{POD_SLICE "/crio-conmon-" ID ".scope", "crio-conmon-" ID ".scope", "", UID, 0},
		{"/system.slice/containerd.service/kubepods-pod" UID_ ".slice:cri-containerd:" ID,
	         "containerd.service", ID, UID, 0},
		{"/docker/" OUTER POD_SLICE "/cri-containerd-" ID ".scope", "", ID, UID, 0},
		{"/libpod_parent/libpod-" ID, "", ID, "", 0},
		{"/system.slice/web.service/libpod-payload-" ID, "web.service", ID, "", 0},
		{SESSION "/user.slice/user-libpod_pod_" OUTER ".slice/libpod-" ID
	                 ".scope/container",
	         "libpod-" ID ".scope", ID, "", 1000},
	};

	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
		struct container_path parsed;

		container_path_parse(cases[i].path, &parsed);
		assert_string_equal(parsed.unit, cases[i].unit);
		assert_string_equal(parsed.container_id, cases[i].container_id);
		assert_string_equal(parsed.pod_uid, cases[i].pod_uid);
		assert_int_equal(parsed.user, cases[i].user);
	}
}

TEST(workloads_outlast_rollouts)
{
	static const char *const cases[][3] = {
		{"web-api-7d9f8b6c5d-x2x4k", UID, "web-api"},
		{"web-v2-5d4f8b9c-zzzzz", UID, "web-v2"},
		{"kube-proxy-6xsx9", UID, "kube-proxy"},
		{"postgres-15-0", UID, "postgres-15"},
		{"backup-28934520-q7wbn", UID, "backup"},
		{"backup-28945678-q7wbn", UID, "backup"},
		{"train-12-q7wbn", UID, "train"},
		{"my-nginx", UID, "my-nginx"},
		{"etcd-node-1", STATIC_UID, "etcd"},
		{"kube-apiserver-node-1.example.com", STATIC_UID, "kube-apiserver"},
		{"a-deployment-whose-name-is-so-long-that-it-gets-cut-7d9f8bx2x4k", UID,
	         "a-deployment-whose-name-is-so-long-that-it-gets-cut"},
		{"", "", ""},
	};

	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
		char workload[256];

		container_workload_of(cases[i][0], cases[i][1], "Node-1.lan", workload,
		                      sizeof(workload));
		assert_string_equal(workload, cases[i][2]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(paths_give_unit_and_ids),
		cmocka_unit_test(workloads_outlast_rollouts),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
